#include <algorithm>
#include <cmath>
#include <numbers>
#include <optional>
#include <utility>

#include "core/data/column_encoding.h"
#include "core/data/input_warp.h"

namespace gpserve {
namespace {

constexpr size_t kSampledRows = 20'000;

// A warped number, or a point on a circle, and an indicator if training had missing values.
class NumericEncoding final : public ColumnEncoding {
 public:
  NumericEncoding(std::optional<InputWarp> warp, double period, double median, bool flags_missing)
      : warp_(std::move(warp)), period_(period), median_(median), flags_missing_(flags_missing) {}

  size_t width() const override {
    return (warp_ ? 1 : 0) + (period_ > 0 ? 2 : 0) + (flags_missing_ ? 1 : 0);
  }

  double Write(double cell, std::span<float> features) const override {
    const bool missing = std::isnan(cell);
    if (missing && !flags_missing_) {
      std::ranges::fill(features, NAN);
      return 0;
    }
    if (flags_missing_) features.back() = missing ? kIndicatorHeight : 0;
    if (period_ > 0) {
      const double angle = 2 * std::numbers::pi * Snap(std::remainder(cell, period_) / period_);
      features[0] = missing ? 0 : static_cast<float>(std::numbers::sqrt2 * std::cos(angle));
      features[1] = missing ? 0 : static_cast<float>(std::numbers::sqrt2 * std::sin(angle));
    }
    if (!warp_) return 0;
    const double value = missing ? median_ : cell;
    features[0] = static_cast<float>((*warp_)(value));
    const double excess = warp_->Excess(value);
    return excess * excess / 4;
  }

  Record Save() const override {
    return RecordOf("warp", warp_, "period", period_, "median", median_, "flags_missing",
                    flags_missing_);
  }

 private:
  std::optional<InputWarp> warp_;
  double period_;  // or 0
  double median_;
  bool flags_missing_;
};

// Fills in the summary's figures. Returns a sample that includes both extremes, if there are
// values.
std::optional<Sample> Survey(std::span<const double> column, const TrainingRows& rows,
                             ColumnSummary& summary) {
  std::vector<WeightedValue> values = rows.Gather(column);
  double missing = 0;
  for (size_t i = 0; i < rows.size() && values.size() < rows.size(); ++i) {
    if (std::isnan(column[rows.index[i]])) missing += rows.weights[i];
  }
  summary.missing = static_cast<size_t>(std::ceil(missing));
  if (values.empty()) {
    summary.note = "it is empty";
    return std::nullopt;
  }
  if (values.size() > kSampledRows) {
    const auto [low, high] = std::ranges::minmax(values, {}, &WeightedValue::value);
    values.resize(kSampledRows);
    values.insert(values.end(), {low, high});
  }
  Sample sample(std::move(values));
  summary.minimum = sample.minimum();
  summary.median = sample.Quantile(0.5);
  summary.maximum = sample.maximum();
  if (sample.RobustScale() == 0 && summary.missing == 0) {
    summary.note = "it is constant";
    return std::nullopt;
  }
  return sample;
}

}  // namespace

std::unique_ptr<ColumnEncoding> LearnNumeric(std::span<const double> column,
                                             const TrainingRows& rows, std::optional<Inputs> inputs,
                                             ColumnSummary& summary) {
  const std::optional<Sample> sample = Survey(column, rows, summary);
  if (!sample) return nullptr;
  summary.kind = ColumnKind::kNumeric;
  std::optional<InputWarp> warp;
  if (sample->RobustScale() > 0) warp.emplace(*sample, inputs);
  return std::make_unique<NumericEncoding>(std::move(warp), 0, summary.median, summary.missing > 0);
}

std::unique_ptr<ColumnEncoding> LearnPeriodic(std::span<const double> column,
                                              const TrainingRows& rows, double period,
                                              ColumnSummary& summary) {
  if (!Survey(column, rows, summary)) return nullptr;
  summary.kind = ColumnKind::kPeriodic;
  summary.note = "its period is " + FormatNumber(period);
  return std::make_unique<NumericEncoding>(std::nullopt, period, summary.median,
                                           summary.missing > 0);
}

std::unique_ptr<ColumnEncoding> LoadNumeric(RecordReader saved) {
  std::optional<InputWarp> warp;
  if (saved.Has("warp")) warp.emplace(saved.Child("warp"));
  return std::make_unique<NumericEncoding>(std::move(warp), saved.Number("period"),
                                           saved.Number("median"),
                                           saved.Count("flags_missing", 1) == 1);
}

}  // namespace gpserve
