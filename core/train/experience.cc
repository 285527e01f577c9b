#include "core/train/experience.h"

#include <algorithm>
#include <cmath>

#include "core/api/limits.h"

namespace gpserve {
namespace {

// Beyond this many times the rows, a few steps would not find the new optimum.
constexpr double kMostGrowth = 1.5;
// Experts that have the same features are told apart by their shares of the rows.
constexpr double kMostChangeOfShare = 0.1;

}  // namespace

Experience::Lesson Experience::Lesson::Load(RecordReader saved) {
  return {saved.Text("topic"), saved.Positive("share"),
          static_cast<Index>(saved.Count("rows", 2 * limits::kRows)),
          ToVector(saved.Array("hyperparameters")),
          static_cast<Index>(saved.Count("anchors", 2 * limits::kAnchors))};
}

Record Experience::Lesson::Save() const {
  return RecordOf("topic", topic, "share", share, "rows", rows, "hyperparameters", hyperparameters,
                  "anchors", anchors);
}

bool Experience::is_fresh() const {
  return !suspended_ && !earlier_.empty() &&
         earlier_.front().share * static_cast<double>(rows_) <
             kMostGrowth * static_cast<double>(earlier_.front().rows);
}

Experience::Lesson Experience::Blank(std::string_view part, const TrainingSet& set) const {
  Lesson lesson{std::string(part), static_cast<double>(set.rows()) / static_cast<double>(rows_),
                set.rows()};
  for (const size_t column : set.column_of_feature)
    lesson.topic += '\n' + (column < encoder_.columns() ? encoder_.name_of_column(column) : "");
  return lesson;
}

const Experience::Lesson* Experience::Recall(std::string_view part, const TrainingSet& set) const {
  if (!is_fresh()) return nullptr;
  const Lesson wanted = Blank(part, set);
  const auto distance = [&](const Lesson& lesson) {
    return lesson.topic == wanted.topic ? std::abs(std::log(lesson.share / wanted.share))
                                        : INFINITY;
  };
  const Lesson& nearest = *std::ranges::min_element(earlier_, {}, distance);
  return distance(nearest) < kMostChangeOfShare ? &nearest : nullptr;
}

void Experience::Note(std::string_view part, const TrainingSet& set, const Vector& hyperparameters,
                      Index anchors) {
  if (suspended_) return;
  Lesson lesson = Blank(part, set);
  lesson.hyperparameters = hyperparameters;
  lesson.anchors = anchors;
  std::erase_if(noted_, [&](const Lesson& each) {
    return each.topic == lesson.topic && each.rows == lesson.rows;
  });
  noted_.push_back(std::move(lesson));
}

}  // namespace gpserve
