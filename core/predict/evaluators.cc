#include "core/predict/evaluators.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/api/failure.h"
#include "core/data/errors.h"
#include "core/math/special.h"
#include "core/models/classifier/classifier_model.h"
#include "core/models/density/density_model.h"

namespace gpserve {
namespace {

class ClassTally {
 public:
  void Add(std::span<const double> log_probabilities, size_t label) {
    const auto likeliest = static_cast<size_t>(std::ranges::max_element(log_probabilities) -
                                               log_probabilities.begin());
    log_loss_ -= log_probabilities[label];
    right_ += likeliest == label ? 1 : 0;
    for (size_t c = 0; c < log_probabilities.size(); ++c) {
      brier_ += Square(std::exp(log_probabilities[c]) - (c == label ? 1 : 0));
    }
    const size_t watched = log_probabilities.size() == 2 ? 1 : likeliest;
    const double probability = std::exp(log_probabilities[watched]);
    CalibrationBin& bin =
        bins_[probability < 1 ? static_cast<size_t>(probability * kBins) : kBins - 1];
    ++bin.rows;
    bin.predicted += probability;
    bin.observed += watched == label ? 1 : 0;
  }

  Scores Means(double rows) const {
    Scores scores;
    scores.log_loss = log_loss_ / rows;
    scores.brier = brier_ / rows;
    scores.accuracy = right_ / rows;
    for (size_t i = 0; i < kBins; ++i) {
      const auto count = static_cast<double>(bins_[i].rows);
      if (count == 0) continue;
      scores.calibration.push_back({static_cast<double>(i) / kBins,
                                    static_cast<double>(i + 1) / kBins, bins_[i].rows,
                                    bins_[i].predicted / count, bins_[i].observed / count});
    }
    return scores;
  }

 private:
  static constexpr size_t kBins = 10;

  double log_loss_ = 0;
  double brier_ = 0;
  double right_ = 0;
  std::array<CalibrationBin, kBins> bins_{};
};

// The quantiles from which the CRPS is integrated, as twice the mean pinball loss.
using CrpsQuantiles = std::array<double, 100>;

double CrpsLevel(size_t i) { return (static_cast<double>(i) + 0.5) / CrpsQuantiles().size(); }

CrpsQuantiles QuantilesOf(const Distribution& distribution) {
  CrpsQuantiles quantiles{};
  for (size_t i = 0; i < quantiles.size(); ++i) quantiles[i] = distribution.Quantile(CrpsLevel(i));
  return quantiles;
}

class DensityTally {
 public:
  void Add(const Distribution& distribution, const CrpsQuantiles& quantiles, double y) {
    log_loss_ -= distribution.LogScore(y);
    for (size_t i = 0; i < quantiles.size(); ++i) {
      const double pinball = (y - quantiles[i]) * (CrpsLevel(i) - (y < quantiles[i] ? 1 : 0));
      crps_ += 2 * pinball / static_cast<double>(quantiles.size());
    }
    const Interval rank = distribution.CdfAround(y);
    for (auto& [level, observed] : coverage_) {
      const double inside =
          std::min(rank.high, (1 + level) / 2) - std::max(rank.low, (1 - level) / 2);
      if (inside >= 0) observed += rank.width() > 0 ? inside / rank.width() : 1;
    }
  }

  Scores Means(double rows) const {
    Scores scores;
    scores.log_loss = log_loss_ / rows;
    scores.crps = crps_ / rows;
    for (const auto& [level, observed] : coverage_)
      scores.coverage.push_back({level, observed / rows});
    return scores;
  }

 private:
  double log_loss_ = 0;
  double crps_ = 0;
  std::array<Coverage, 4> coverage_ = {{{0.5}, {0.8}, {0.9}, {0.95}}};
};

// Keeps one tally for the model and one for its baseline.
template <typename Tally>
class TallyingEvaluator : public Evaluator {
 public:
  absl::Status Add(const Table& rows) final {
    if (rows.rows() == 0) return absl::OkStatus();
    return Guarded([&] { return Score(rows, scored_ + dropped_); });
  }

  absl::StatusOr<Evaluation> Result() const final {
    if (scored_ == 0) {
      return absl::InvalidArgumentError("no row has a target; send rows whose target is known");
    }
    const auto rows = static_cast<double>(scored_);
    return Evaluation{scored_, dropped_, model_tally_.Means(rows), baseline_tally_.Means(rows)};
  }

 protected:
  // Counts a row, and says whether it has a target.
  bool Count(double target) {
    ++(std::isnan(target) ? dropped_ : scored_);
    return !std::isnan(target);
  }

  Tally model_tally_;
  Tally baseline_tally_;

 private:
  virtual absl::Status Score(const Table& rows, size_t first_row) = 0;

  size_t scored_ = 0;
  size_t dropped_ = 0;
};

class ClassEvaluator final : public TallyingEvaluator<ClassTally> {
 public:
  explicit ClassEvaluator(const ClassifierModel& model)
      : model_(model), log_frequencies_(model.classifier().frequencies().array().log()) {}

 private:
  absl::Status Score(const Table& rows, size_t first_row) override {
    GPSERVE_ASSIGN_OR_RETURN(const Column* target, rows.Find(model_.target()));
    const std::vector<double> labels = model_.labels().Codes(*target);
    if (const auto odd = std::ranges::find(labels, Categories::kUnseen); odd != labels.end()) {
      const auto row = static_cast<size_t>(odd - labels.begin());
      const std::string text =
          target->is_text() ? target->text[row] : FormatNumber(target->numbers[row]);
      return CellError(target->name, first_row + row,
                       Quoted(text) +
                           " is not a class of this model, which gives it no "
                           "probability; drop the row, or fit again with that class");
    }
    const auto score = [&](const InputBlock& block) {
      const Matrix log_probabilities = model_.classifier().LogProbabilities(block);
      for (size_t i = 0; i < block.rows(); ++i) {
        if (!Count(labels[block.first + i])) continue;
        const auto label = static_cast<size_t>(labels[block.first + i]);
        model_tally_.Add(SpanOf(log_probabilities.row(static_cast<Index>(i))), label);
        baseline_tally_.Add(SpanOf(log_frequencies_), label);
      }
    };
    return model_.inputs().ForEachBlock(rows, rows.rows(), first_row, score).status();
  }

  const ClassifierModel& model_;
  Vector log_frequencies_;
};

class DensityEvaluator final : public TallyingEvaluator<DensityTally> {
 public:
  explicit DensityEvaluator(const DensityModel& model) : model_(model) {}

 private:
  absl::Status Score(const Table& rows, size_t first_row) override {
    const DensityModel::Parts& parts = model_.parts();
    GPSERVE_ASSIGN_OR_RETURN(const Column* target, rows.Find(parts.target));
    GPSERVE_ASSIGN_OR_RETURN(const Numbers targets, Numbers::Of(*target, first_row));

    const Densities plain = parts.baseline->Predict(InputBlock::Of(FloatMatrix(1, 0)), parts.shape);
    const Vector log_shares =
        parts.shares ? Vector(parts.shares->frequencies().array().log()) : Vector();
    const Distribution baseline(parts.shape, *plain.front(), SpanOf(log_shares));
    const CrpsQuantiles baseline_quantiles = QuantilesOf(baseline);

    const auto score = [&](const InputBlock& block) {
      model_.ForEachRow(block, [&](size_t i, const Distribution& distribution) {
        const double y = targets.values()[block.first + i];
        if (!Count(y)) return;
        model_tally_.Add(distribution, QuantilesOf(distribution), y);
        baseline_tally_.Add(baseline, baseline_quantiles, y);
      });
    };
    return parts.inputs.ForEachBlock(rows, rows.rows(), first_row, score).status();
  }

  const DensityModel& model_;
};

}  // namespace

std::unique_ptr<Evaluator> EvaluatorOf(const ClassifierModel& model) {
  return std::make_unique<ClassEvaluator>(model);
}

std::unique_ptr<Evaluator> EvaluatorOf(const DensityModel& model) {
  return std::make_unique<DensityEvaluator>(model);
}

}  // namespace gpserve
