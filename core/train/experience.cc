#include "core/train/experience.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "core/api/limits.h"
#include "core/kernel/hyperparameters.h"

namespace gpserve {
namespace {

// Beyond this many times the rows, a few steps would not find the new optimum.
constexpr double kMostGrowth = 1.5;
// Experts that have the same features are told apart by their shares of the rows.
constexpr double kMostChangeOfShare = 0.1;
constexpr double kMostChangeOfFeatures = 0.2;

}  // namespace

Experience::Lesson Experience::Lesson::Load(RecordReader saved) {
  Lesson lesson{saved.Text("part"), saved.Texts("features"), saved.Positive("share"),
                static_cast<Index>(saved.Count("rows", 2 * limits::kRows)),
                ToVector(saved.Array("hyperparameters"))};
  RecordReader::Require(
      lesson.rows > 0 &&
          lesson.hyperparameters.size() == Hyperparameters::kOffsets + std::ssize(lesson.features),
      "hyperparameters");
  return lesson;
}

Record Experience::Lesson::Save() const {
  return RecordOf("part", part, "features", features, "share", share, "rows", rows,
                  "hyperparameters", hyperparameters);
}

bool Experience::is_fresh() const {
  return !suspended_ && !earlier_.empty() &&
         earlier_.front().share * static_cast<double>(rows_) <
             kMostGrowth * static_cast<double>(earlier_.front().rows);
}

Experience::Lesson Experience::Blank(std::string_view part, const TrainingSet& set) const {
  Lesson lesson{std::string(part),
                {},
                static_cast<double>(set.rows()) / static_cast<double>(rows_),
                set.rows()};
  std::map<std::string, int> places;
  for (const size_t column : set.column_of_feature) {
    const std::string name = column < encoder_.columns() ? encoder_.name_of_column(column) : "";
    lesson.features.push_back(std::to_string(places[name]++) + ' ' + name);
  }
  return lesson;
}

std::optional<Experience::Lesson> Experience::Recall(std::string_view part, const TrainingSet& set,
                                                     const Vector& prior) const {
  if (!is_fresh()) return std::nullopt;
  const Lesson wanted = Blank(part, set);
  std::map<std::string, Index> slots;
  for (const std::string& feature : wanted.features)
    slots.emplace(feature, Hyperparameters::kOffsets + std::ssize(slots));
  // Above 1, it is another GP.
  const auto distance = [&](const Lesson& lesson) -> double {
    if (lesson.part != part) return INFINITY;
    const auto shared = std::ranges::count_if(
        lesson.features, [&](const std::string& each) { return slots.contains(each); });
    const auto most = static_cast<double>(std::max(lesson.features.size(), slots.size()));
    return (std::abs(std::log(lesson.share / wanted.share)) / kMostChangeOfShare) +
           ((most - static_cast<double>(shared)) / std::max(most, 1.0) / kMostChangeOfFeatures);
  };
  Lesson lesson = *std::ranges::min_element(earlier_, {}, distance);
  if (distance(lesson) > 1) return std::nullopt;
  const Vector learned = std::exchange(lesson.hyperparameters, prior);
  lesson.hyperparameters.head(Hyperparameters::kOffsets) = learned.head(Hyperparameters::kOffsets);
  for (Index slot = Hyperparameters::kOffsets;
       const std::string& feature : std::exchange(lesson.features, wanted.features)) {
    if (slots.contains(feature)) lesson.hyperparameters[slots[feature]] = learned[slot];
    ++slot;
  }
  return lesson;
}

void Experience::Note(std::string_view part, const TrainingSet& set,
                      const Vector& hyperparameters) {
  if (suspended_) return;
  Lesson lesson = Blank(part, set);
  lesson.hyperparameters = hyperparameters;

  std::erase_if(noted_, [&](const Lesson& each) {
    return each.part == part && each.features == lesson.features && each.rows == lesson.rows;
  });
  noted_.push_back(std::move(lesson));
}

}  // namespace gpserve
