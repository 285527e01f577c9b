#include <algorithm>
#include <cmath>
#include <functional>
#include <memory>
#include <numbers>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "core/data/column_encoding.h"
#include "core/data/input_warp.h"
#include "core/math/special.h"

namespace gpserve {
namespace {

constexpr size_t kSampledRows = 20'000;
constexpr size_t kMostFarValues = 4;

// The states that a cell may be in, beside having an ordinary value.
struct States {
  std::vector<double> markers;  // values that stand for no number
  bool blank = false;
  std::vector<double> trusts;  // of each marker, and then of a blank

  // The index of the cell's state, or the number of states if it has none.
  size_t Of(double cell) const {
    if (std::isnan(cell) && blank) return markers.size();
    const auto marker = std::ranges::find(markers, cell);
    return marker == markers.end() ? trusts.size() : static_cast<size_t>(marker - markers.begin());
  }
};

// Far, repeated values. One may be a code such as -9999, or a real cap or bulk order. So it stays a
// number, on a scale that compresses the distance, and it gets an indicator that fades around it.
struct FarValues {
  std::vector<double> values;
  std::vector<double> widths;
};

// A warped number, or a point on a circle, and an indicator for each far value and each state that
// training saw.
class NumericEncoding final : public ColumnEncoding {
 public:
  NumericEncoding(std::optional<InputWarp> warp, double period, double median, States states,
                  FarValues far)
      : warp_(std::move(warp)),
        period_(period),
        median_(median),
        states_(std::move(states)),
        far_(std::move(far)) {}

  size_t width() const override {
    return (warp_ ? 1 : 0) + (period_ > 0 ? 2 : 0) + far_.values.size() + states_.trusts.size();
  }

  double Write(std::span<const double> read, double doubt,
               std::span<float> features) const override {
    const double cell = read.front();
    const size_t state = states_.Of(cell);
    const bool flagged = state < states_.trusts.size();
    if (flagged ? states_.trusts[state] <= doubt : std::isnan(cell)) {
      std::ranges::fill(features, NAN);
      return 0;
    }
    for (size_t k = 0; float& flag : features.last(states_.trusts.size()))
      flag = k++ == state ? kIndicatorHeight : 0;
    double nearness = 0;
    for (size_t k = 0;
         float& flag :
         features.last(far_.values.size() + states_.trusts.size()).first(far_.values.size())) {
      const double own = flagged ? 0 : std::exp(-Square((cell - far_.values[k]) / far_.widths[k]));
      flag = kIndicatorHeight * static_cast<float>(own < 1e-3 ? 0 : own);
      nearness = std::max(nearness, own);
      ++k;
    }
    if (period_ > 0) {
      const double angle = 2 * std::numbers::pi * Snap(std::remainder(cell, period_) / period_);
      features[0] = flagged ? 0 : static_cast<float>(std::numbers::sqrt2 * std::cos(angle));
      features[1] = flagged ? 0 : static_cast<float>(std::numbers::sqrt2 * std::sin(angle));
    }
    if (!warp_) return 0;
    const double value = flagged ? median_ : cell;
    auto [feature, excess] = warp_->At(value);
    if (!far_.values.empty() && excess > 0) {
      const double end = warp_->Within(value);
      feature = end + std::copysign(std::log1p(2 * std::abs(feature - end)) / 2, feature - end);
    }
    features[0] = static_cast<float>(feature);
    return Square(nearness > 0.5 ? 0 : excess) / 4;
  }

  Record Save() const override {
    return RecordOf("warp", warp_, "period", period_, "median", median_, "flags_missing",
                    states_.blank, "markers", states_.markers, "trusts", states_.trusts,
                    "far_values", far_.values, "far_widths", far_.widths);
  }

 private:
  std::optional<InputWarp> warp_;
  double period_;  // or 0
  double median_;
  States states_;
  FarValues far_;
};

// A sample that includes both extremes.
Sample SampleOf(std::vector<WeightedValue> values) {
  if (values.size() > kSampledRows) {
    const auto [low, high] = std::ranges::minmax(values, {}, &WeightedValue::value);
    values.resize(kSampledRows);
    values.insert(values.end(), {low, high});
  }
  return Sample(std::move(values));
}

States FindBlanks(std::span<const double> column, const TrainingRows& rows,
                  ColumnSummary& summary) {
  double blanks = 0;
  for (size_t i = 0; i < rows.size(); ++i)
    blanks += std::isnan(column[rows.index[i]]) ? rows.counts[i] : 0;
  summary.missing = static_cast<size_t>(std::ceil(blanks));
  return blanks > 0 ? States{{}, true, {Trust(blanks)}} : States();
}

FarValues FindFarValues(std::span<const double> column, const TrainingRows& rows,
                        std::pair<double, double> ordinary, ColumnSummary& summary) {
  std::vector<WeightedValue> far;
  for (size_t i = 0; i < rows.size(); ++i) {
    const double value = column[rows.index[i]];
    if (value < ordinary.first || value > ordinary.second) far.push_back({value, rows.counts[i]});
  }
  if (!far.empty()) far = std::vector(Sample(far).values());
  std::ranges::stable_sort(far, std::greater(), &WeightedValue::weight);
  FarValues found;
  for (const auto& [value, count] : std::span(far).first(std::min(far.size(), kMostFarValues))) {
    if (count < 2) break;
    found.values.push_back(value);
    found.widths.push_back(
        std::abs((value / 4) - (std::clamp(value, ordinary.first, ordinary.second) / 4)));
    absl::StrAppend(&summary.note, summary.note.empty() ? "" : "; ", FormatNumber(value),
                    " is far from the rest and repeated, so it also gets an indicator");
  }
  return found;
}

struct Survey {
  Sample ordinary;
  States states;
  FarValues far;
};

// Fills in the summary's figures. Returns nothing for a column that says nothing.
std::optional<Survey> SurveyOf(std::span<const double> column, const TrainingRows& rows,
                               bool with_far_values, ColumnSummary& summary) {
  std::vector<WeightedValue> values = rows.Gather(column);
  States states = FindBlanks(column, rows, summary);
  if (values.empty()) {
    summary.note = "it is empty";
    return std::nullopt;
  }
  Sample sample = SampleOf(values);
  // A few values, such as doses, may well be decades apart.
  const double wide_gap = sample.values().size() < 20 ? 20 : 3;
  FarValues far =
      FindFarValues(column, rows, sample.MainRange(with_far_values ? wide_gap : INFINITY), summary);
  if (!far.values.empty()) {
    std::erase_if(values, [&](const WeightedValue& each) {
      return std::ranges::count(far.values, each.value) > 0;
    });
    sample = SampleOf(std::move(values));
  }
  summary.minimum = sample.minimum();
  summary.median = sample.Quantile(0.5);
  summary.maximum = sample.maximum();
  if (sample.RobustScale() > 0 || states.blank)
    return Survey{std::move(sample), std::move(states), std::move(far)};
  summary.note = "it is constant";
  return std::nullopt;
}

}  // namespace

std::unique_ptr<ColumnEncoding> LearnNumeric(std::span<const double> column,
                                             const TrainingRows& rows, std::optional<Inputs> inputs,
                                             ColumnSummary& summary) {
  std::optional<Survey> survey =
      SurveyOf(column, rows, /*with_far_values=*/inputs.has_value(), summary);
  if (!survey) return nullptr;
  summary.kind = ColumnKind::kNumeric;
  std::optional<InputWarp> warp;
  if (survey->ordinary.RobustScale() > 0) warp.emplace(survey->ordinary, inputs);
  return std::make_unique<NumericEncoding>(std::move(warp), 0, summary.median,
                                           std::move(survey->states), std::move(survey->far));
}

std::unique_ptr<ColumnEncoding> LearnPeriodic(std::span<const double> column,
                                              const TrainingRows& rows, double period) {
  ColumnSummary summary;
  std::optional<Survey> survey = SurveyOf(column, rows, /*with_far_values=*/true, summary);
  if (!survey) return nullptr;

  return std::make_unique<NumericEncoding>(std::nullopt, period, summary.median,
                                           std::move(survey->states), std::move(survey->far));
}

std::unique_ptr<ColumnEncoding> LoadNumeric(RecordReader saved) {
  std::optional<InputWarp> warp;
  if (saved.Has("warp")) warp.emplace(saved.Child("warp"));
  const size_t blanks = saved.Count("flags_missing", 1);
  States states{{}, blanks == 1, std::vector<double>(blanks, 1)};
  if (saved.Has("markers")) {
    states.markers = saved.Array("markers");
    states.trusts = saved.Array("trusts", states.markers.size() + blanks);
  }
  FarValues far;
  if (saved.Has("far_values")) {
    far.values = saved.Array("far_values");
    far.widths = saved.Array("far_widths", far.values.size());
    RecordReader::Require(std::ranges::count(far.widths, 0) == 0, "far_widths");
  }
  return std::make_unique<NumericEncoding>(std::move(warp), saved.Number("period"),
                                           saved.Number("median"), std::move(states),
                                           std::move(far));
}

}  // namespace gpserve
