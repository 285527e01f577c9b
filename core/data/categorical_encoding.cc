#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "core/data/column_encoding.h"

namespace gpserve {
namespace {

constexpr size_t kMostIndicators = 48;
constexpr size_t kIndicatorsAmongMany = 16;
constexpr size_t kFolds = 10;
constexpr double kPriorRows = 4;  // shrinks the mean response of a rare category
constexpr double kUnseenStrangeness = 4;

// The mean responses of each level, standardised. A training row gets those of the other folds, or
// the model would learn to trust means that contain the very target it predicts.
struct MeanResponses {
  size_t width = 0;
  std::vector<float> of_level = {};
  std::vector<float> of_training_row = {};
};

MeanResponses AverageResponses(const std::vector<size_t>& level_of_row, size_t levels,
                               const TrainingRows& rows, const Responses& responses) {
  const size_t width = responses.width;
  const double total = std::reduce(rows.weights.begin(), rows.weights.end());
  MeanResponses means{width, std::vector<float>(levels * width),
                      std::vector<float>(rows.size() * width)};
  struct Tally {
    double sum = 0;
    double weight = 0;
    double Shrunk() const { return sum / (weight + kPriorRows); }
  };
  for (size_t k = 0; k < width; ++k) {
    const auto response = [&](size_t i) { return responses.values[(i * width) + k]; };
    double mean = 0;
    for (size_t i = 0; i < rows.size(); ++i) mean += rows.weights[i] * response(i) / total;
    std::vector<Tally> all(levels);
    std::vector<Tally> in_fold(levels * kFolds);
    const auto fold = [&](size_t i) { return (level_of_row[i] * kFolds) + (i % kFolds); };
    for (size_t i = 0; i < rows.size(); ++i) {
      for (Tally* tally : {&all[level_of_row[i]], &in_fold[fold(i)]}) {
        tally->sum += rows.weights[i] * (response(i) - mean);
        tally->weight += rows.weights[i];
      }
    }
    double variance = 1e-12;
    for (const Tally& tally : all) variance += tally.weight * std::pow(tally.Shrunk(), 2) / total;
    const double sd = std::sqrt(variance);
    for (size_t level = 0; level < levels; ++level) {
      means.of_level[(level * width) + k] = static_cast<float>(all[level].Shrunk() / sd);
    }
    for (size_t i = 0; i < rows.size(); ++i) {
      const Tally& whole = all[level_of_row[i]];
      const Tally others{whole.sum - in_fold[fold(i)].sum, whole.weight - in_fold[fold(i)].weight};
      means.of_training_row[(i * width) + k] = static_cast<float>(others.Shrunk() / sd);
    }
  }
  return means;
}

// An indicator for each level; or, among many levels, for the common ones, beside the mean response
// of each. If training had missing values, they are one more level after the categories.
class CategoricalEncoding final : public ColumnEncoding {
 public:
  CategoricalEncoding(Categories categories, bool missing_is_level, std::vector<double> indicated,
                      MeanResponses means)
      : categories_(std::move(categories)),
        missing_is_level_(missing_is_level),
        indicated_(std::move(indicated)),
        means_(std::move(means)) {}

  size_t width() const override { return indicated_.size() + means_.width; }

  absl::StatusOr<Numbers> Read(const Column& column, uint64_t first_row) const override {
    if (!column.is_text()) {
      if (auto numbers = Numbers::Of(column, first_row); !numbers.ok()) return numbers;
    }
    return Numbers(categories_.Codes(column));
  }

  bool is_categorical() const override { return true; }

  double Write(double cell, std::span<float> features) const override {
    if (std::isnan(cell) && missing_is_level_) cell = static_cast<double>(categories_.size());
    if (std::isnan(cell) || cell == Categories::kUnseen) {
      std::ranges::fill(features, NAN);
      return cell == Categories::kUnseen ? kUnseenStrangeness : 0;
    }
    std::ranges::transform(indicated_, features.begin(),
                           [&](double level) { return level == cell ? kIndicatorHeight : 0; });
    CopyMeans(means_.of_level, static_cast<size_t>(cell), features);
    return 0;
  }

  void WriteForTraining(size_t training_row, double cell,
                        std::span<float> features) const override {
    Write(cell, features);
    CopyMeans(means_.of_training_row, training_row, features);
  }

  Record Save() const override {
    return RecordOf("categories", categories_, "missing_is_level", missing_is_level_, "indicated",
                    indicated_, "responses", means_.width, "mean_responses", means_.of_level);
  }

 private:
  void CopyMeans(std::span<const float> table, size_t row, std::span<float> features) const {
    std::ranges::copy(table.subspan(row * means_.width, means_.width),
                      features.last(means_.width).begin());
  }

  Categories categories_;
  bool missing_is_level_;
  std::vector<double> indicated_;
  MeanResponses means_;
};

}  // namespace

std::unique_ptr<ColumnEncoding> LearnCategorical(const Column& column, Categories categories,
                                                 const TrainingRows& rows,
                                                 const Responses& responses,
                                                 ColumnSummary& summary) {
  const std::vector<double> codes = categories.Codes(column);
  std::vector<size_t> level_of_row(rows.size());
  std::vector<double> weights(categories.size() + 1);
  for (size_t i = 0; i < rows.size(); ++i) {
    const double code = codes[rows.index[i]];

    level_of_row[i] = std::isnan(code) ? categories.size() : static_cast<size_t>(code);
    weights[level_of_row[i]] += rows.weights[i];
  }
  summary.missing = static_cast<size_t>(std::ceil(weights.back()));
  const size_t levels = categories.size() + (summary.missing > 0 ? 1 : 0);
  summary.categories = categories.size();
  if (levels < 2) {
    summary.note = categories.size() == 0 ? "it is empty" : "it is constant";
    return nullptr;
  }
  summary.kind = ColumnKind::kCategorical;
  const auto commonest = std::max_element(weights.begin(), weights.end() - 1) - weights.begin();
  summary.most_common = categories.labels()[static_cast<size_t>(commonest)];

  std::vector<double> indicated(levels);
  std::iota(indicated.begin(), indicated.end(), 0.0);
  MeanResponses means;
  if (levels > kMostIndicators) {
    std::ranges::stable_sort(indicated, {},
                             [&](double level) { return -weights[static_cast<size_t>(level)]; });
    indicated.resize(kIndicatorsAmongMany);
    means = AverageResponses(level_of_row, levels, rows, responses);
    summary.note = "it has many categories, so the rarer ones are known by their mean target";
  }
  return std::make_unique<CategoricalEncoding>(std::move(categories), summary.missing > 0,
                                               std::move(indicated), std::move(means));
}

std::unique_ptr<ColumnEncoding> LoadCategorical(RecordReader saved) {
  Categories categories(saved.Child("categories"));
  const size_t missing = saved.Count("missing_is_level", 1);
  MeanResponses means{.width = saved.Count("responses", kMostIndicators)};
  means.of_level =
      saved.Array<float>("mean_responses", (categories.size() + missing) * means.width);
  return std::make_unique<CategoricalEncoding>(std::move(categories), missing == 1,
                                               saved.Array("indicated"), std::move(means));
}

}  // namespace gpserve
