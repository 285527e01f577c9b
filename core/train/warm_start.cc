#include "core/train/warm_start.h"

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

WarmStart::LearnedKernel WarmStart::LearnedKernel::Load(RecordReader saved) {
  LearnedKernel kernel{saved.Text("part"), saved.Texts("features"), saved.Positive("share"),
                       static_cast<Index>(saved.Count("rows", 2 * limits::kRows)),
                       ToVector(saved.Array("hyperparameters"))};
  RecordReader::Require(
      kernel.rows > 0 &&
          kernel.hyperparameters.size() == Hyperparameters::kOffsets + std::ssize(kernel.features),
      "hyperparameters");
  return kernel;
}

Record WarmStart::LearnedKernel::Save() const {
  return RecordOf("part", part, "features", features, "share", share, "rows", rows,
                  "hyperparameters", hyperparameters);
}

bool WarmStart::is_fresh() const {
  return !suspended_ && !earlier_.empty() &&
         earlier_.front().share * static_cast<double>(rows_) <
             kMostGrowth * static_cast<double>(earlier_.front().rows);
}

WarmStart::LearnedKernel WarmStart::Blank(std::string_view part, const TrainingSet& set) const {
  LearnedKernel kernel{std::string(part),
                       {},
                       static_cast<double>(set.rows()) / static_cast<double>(rows_),
                       set.rows()};
  std::map<std::string, int> places;
  for (const size_t column : set.column_of_feature) {
    const std::string name = column < encoder_.columns() ? encoder_.name_of_column(column) : "";
    kernel.features.push_back(std::to_string(places[name]++) + ' ' + name);
  }
  return kernel;
}

std::optional<WarmStart::LearnedKernel> WarmStart::Recall(std::string_view part,
                                                          const TrainingSet& set,
                                                          const Vector& prior) const {
  if (!is_fresh()) return std::nullopt;
  const LearnedKernel wanted = Blank(part, set);
  std::map<std::string, Index> slots;
  for (const std::string& feature : wanted.features)
    slots.emplace(feature, Hyperparameters::kOffsets + std::ssize(slots));
  // Above 1, it is another GP.
  const auto distance = [&](const LearnedKernel& kernel) -> double {
    if (kernel.part != part) return INFINITY;
    const auto shared = std::ranges::count_if(
        kernel.features, [&](const std::string& each) { return slots.contains(each); });
    const auto most = static_cast<double>(std::max(kernel.features.size(), slots.size()));
    return (std::abs(std::log(kernel.share / wanted.share)) / kMostChangeOfShare) +
           ((most - static_cast<double>(shared)) / std::max(most, 1.0) / kMostChangeOfFeatures);
  };
  LearnedKernel kernel = *std::ranges::min_element(earlier_, {}, distance);
  if (distance(kernel) > 1) return std::nullopt;
  const Vector learned = std::exchange(kernel.hyperparameters, prior);
  kernel.hyperparameters.head(Hyperparameters::kOffsets) = learned.head(Hyperparameters::kOffsets);
  for (Index slot = Hyperparameters::kOffsets;
       const std::string& feature : std::exchange(kernel.features, wanted.features)) {
    if (slots.contains(feature)) kernel.hyperparameters[slots[feature]] = learned[slot];
    ++slot;
  }
  return kernel;
}

void WarmStart::Note(std::string_view part, const TrainingSet& set, const Vector& hyperparameters) {
  if (suspended_) return;
  LearnedKernel kernel = Blank(part, set);
  kernel.hyperparameters = hyperparameters;

  std::erase_if(noted_, [&](const LearnedKernel& each) {
    return each.part == part && each.features == kernel.features && each.rows == kernel.rows;
  });
  noted_.push_back(std::move(kernel));
}

}  // namespace gpserve
