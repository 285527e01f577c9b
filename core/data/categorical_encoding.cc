#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <memory>
#include <numeric>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "core/data/column_encoding.h"

namespace gpserve {
namespace {

// An indicator lets the GP learn anything about a level, at the price of a length scale.
constexpr size_t kMostIndicators = 16;
constexpr double kLeastIndicatedShare = 1.0 / 40;  // among more levels than that
constexpr size_t kMostEffects = 48;
constexpr double kUnseenStrangeness = 4;

// An indicator for each level; or, among many levels, for the common ones, beside the random
// effects of each.
class CategoricalEncoding final : public ColumnEncoding {
 public:
  CategoricalEncoding(Categories categories, std::optional<double> blank_trust,
                      std::vector<double> indicated, size_t effects_of_a_level,
                      std::vector<float> effects)
      : categories_(std::move(categories)),
        blank_trust_(blank_trust),
        indicated_(std::move(indicated)),
        effects_of_a_level_(effects_of_a_level),
        effects_(std::move(effects)) {}

  size_t width() const override { return indicated_.size() + effects_of_a_level_; }

  absl::StatusOr<Numbers> Read(const Column& column, uint64_t first_row) const override {
    if (!column.is_text()) {
      if (auto numbers = Numbers::Of(column, first_row); !numbers.ok()) return numbers;
    }
    std::vector<double> codes = categories_.Codes(column);
    if (blank_)
      std::ranges::replace_if(codes, [](double code) { return std::isnan(code); }, *blank_);
    return Numbers(std::move(codes));
  }
  bool is_categorical() const override { return true; }

  double Write(std::span<const double> read, double doubt,
               std::span<float> features) const override {
    double cell = read.front();
    if (std::isnan(cell) && blank_trust_ > doubt) cell = static_cast<double>(categories_.size());
    if (std::isnan(cell) || cell == Categories::kUnseen) {
      std::ranges::fill(features, NAN);
      return cell == Categories::kUnseen ? kUnseenStrangeness : 0;
    }
    std::ranges::transform(indicated_, features.begin(),
                           [&](double level) { return level == cell ? kIndicatorHeight : 0; });
    std::ranges::copy(std::span(effects_).subspan(static_cast<size_t>(cell) * effects_of_a_level_,
                                                  effects_of_a_level_),
                      features.last(effects_of_a_level_).begin());
    return 0;
  }

  Record Save() const override {
    return RecordOf("categories", categories_, "missing_is_level", blank_trust_.has_value(),
                    "blank_trust", blank_trust_, "indicated", indicated_, "responses",
                    effects_of_a_level_, "mean_responses", effects_);
  }

 private:
  Categories categories_;
  std::optional<double> blank_trust_;  // if training had blanks
  std::vector<double> indicated_;
  size_t effects_of_a_level_;
  std::vector<float> effects_;
  // What a blank stands for, if training had none.
  std::optional<double> blank_ = blank_trust_ ? std::nullopt : categories_.CodeOfNone();
};

// A category of only a few rows could tell who they are.
void NameCommonest(const Levels& levels, ColumnSummary& summary) {
  constexpr size_t kNamed = 12;
  constexpr double kFewestRows = 5;
  std::vector<size_t> order = Iota<size_t>(levels.categories.size());
  std::ranges::stable_sort(order, std::greater(),
                           [&](size_t level) { return levels.counts[level]; });
  summary.most_common = levels.categories.labels()[order.front()];
  for (const size_t level : std::span(order).first(std::min(order.size(), kNamed))) {
    if (levels.counts[level] >= kFewestRows)
      summary.common.push_back(levels.categories.labels()[level]);
  }
}

}  // namespace

Levels Levels::Of(const Column& column, Categories categories, const TrainingRows& rows) {
  const std::vector<double> codes = categories.Codes(column);
  const size_t blank = categories.size();
  Levels levels{std::move(categories), {}, std::vector<double>(blank + 1)};
  for (size_t i = 0; const uint32_t row : rows.index) {
    const size_t level = std::isnan(codes[row]) ? blank : static_cast<size_t>(codes[row]);
    levels.of_row.push_back(static_cast<Index>(level));
    levels.counts[level] += rows.counts[i++];
  }
  if (levels.counts.back() == 0) levels.counts.pop_back();
  return levels;
}

bool Levels::all_indicated() const { return counts.size() <= kMostIndicators; }

std::unique_ptr<ColumnEncoding> LearnCategorical(const Levels& levels, const FloatMatrix& effects,
                                                 ColumnSummary& summary) {
  const std::vector<double>& counts = levels.counts;
  summary.categories = levels.categories.size();
  std::optional<double> blank_trust;
  if (counts.size() > summary.categories) {
    summary.missing = static_cast<size_t>(std::ceil(counts.back()));
    blank_trust = Trust(counts.back());
  }
  if (counts.size() < 2) {
    summary.note = summary.categories == 0 ? "it is empty" : "it is constant";
    return nullptr;
  }
  summary.kind = ColumnKind::kCategorical;
  NameCommonest(levels, summary);

  std::vector<double> indicated = Iota<double>(counts.size());
  if (!levels.all_indicated()) {
    const auto count_of = [&](double level) { return counts[static_cast<size_t>(level)]; };
    const double least = kLeastIndicatedShare * std::reduce(counts.begin(), counts.end());
    std::erase_if(indicated, [&](double level) {
      return count_of(level) < least || Trust(count_of(level)) < 1;
    });
    std::ranges::stable_sort(indicated, std::greater(), count_of);
    indicated.resize(std::min(indicated.size(), kMostIndicators));
    summary.note = "it has many categories, so each gets a random effect";
  }
  return std::make_unique<CategoricalEncoding>(
      levels.categories, blank_trust, std::move(indicated), effects.cols(),
      std::vector(effects.data(), effects.data() + effects.size()));
}

std::unique_ptr<ColumnEncoding> LoadCategorical(RecordReader saved) {
  Categories categories(saved.Child("categories"));
  const size_t blanks = saved.Count("missing_is_level", 1);
  std::optional<double> blank_trust;
  if (blanks == 1) blank_trust = saved.Has("blank_trust") ? saved.Number("blank_trust") : 1;
  const size_t width = saved.Count("responses", kMostEffects);
  std::vector<float> effects =
      saved.Array<float>("mean_responses", (categories.size() + blanks) * width);
  return std::make_unique<CategoricalEncoding>(std::move(categories), blank_trust,
                                               saved.Array("indicated"), width, std::move(effects));
}

}  // namespace gpserve
