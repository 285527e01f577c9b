#include "core/models/density/conditional_distribution.h"

#include <algorithm>
#include <cmath>

#include "core/models/experts/experts.h"
#include "core/models/latent_gp/latent_gp.h"
#include "core/models/regression/regression.h"
#include "core/models/structural/counts.h"
#include "core/models/structural/location_model.h"
#include "core/models/structural/structural_regression.h"
#include "core/train/totals.h"

namespace gpserve {
namespace {

class Unconditional final : public DensityEstimator {
 public:
  static constexpr const char* kName = "baseline";

  explicit Unconditional(std::shared_ptr<const DensityEstimator> baseline)
      : baseline_(std::move(baseline)) {}

  Densities Predict(const InputBlock& block, const TargetShape& shape) const override {
    Densities densities = baseline_->Predict(InputBlock::Of(FloatMatrix(1, 0)), shape);
    densities.resize(block.rows(), densities.front());
    return densities;
  }
  Densities Draw(Features /*row*/, const RowContext& /*row_context*/, Index count,
                 const TargetShape& shape) const override {
    return baseline_->Draw(FloatMatrix(1, 0), {}, count, shape);
  }
  // The model stores its baseline anyway.
  Record Save() const override { return RecordOf("law", std::string(kName)); }

 private:
  std::shared_ptr<const DensityEstimator> baseline_;
};

}  // namespace

std::shared_ptr<const DensityEstimator> IgnoringFeatures(
    std::shared_ptr<const DensityEstimator> baseline) {
  return std::make_shared<Unconditional>(std::move(baseline));
}

std::shared_ptr<const DensityEstimator> LoadEstimator(RecordReader saved, Index dimensions) {
  const std::string& name = saved.Text("law");
  if (name == Regression::kName) return std::make_shared<Regression>(saved, dimensions);
  if (name == LatentGp::kName) return std::make_shared<LatentGp>(saved, dimensions);
  if (name == LocationModel::kName) return std::make_shared<LocationModel>(saved, dimensions);
  if (name == Counts::kName) return std::make_shared<Counts>(saved, dimensions);
  if (name == StructuralRegression::kName)
    return std::make_shared<StructuralRegression>(saved, dimensions);
  return Experts::Load(saved, dimensions);
}

ConditionalDistribution ConditionalDistribution::Load(
    RecordReader saved, Index dimensions, const std::shared_ptr<const DensityEstimator>& baseline) {
  ConditionalDistribution conditional{TargetShape::Load(saved.Child("shape")), std::nullopt,
                                      nullptr};
  if (saved.Has("rate")) {
    conditional.rate = {saved.Child("rate").Positive("usual_exposure"),
                        saved.Child("rate").Positive("factor")};
    ++dimensions;
  }
  if (saved.Has("correction"))
    conditional.correction = MeanCorrection::Load(saved.Child("correction"));
  const RecordReader estimator = saved.Child("law");
  conditional.estimator = estimator.Text("law") == Unconditional::kName
                              ? IgnoringFeatures(baseline)
                              : LoadEstimator(estimator, dimensions);
  RecordReader::Require(conditional.estimator->latent_function() == nullptr ||
                            (conditional.shape.masses.empty() && !conditional.rate),
                        "masses");
  if (!conditional.shape.masses.empty()) {
    conditional.shares.emplace(saved.Child("shares"), dimensions);
    RecordReader::Require(conditional.shares->classes() == std::ssize(conditional.shape.masses) + 1,
                          "shares");
  }
  return conditional;
}

Record ConditionalDistribution::Save() const {
  return RecordOf("shape", shape, "shares", shares, "law", estimator, "rate", rate, "correction",
                  correction.means.empty() ? nullptr : &correction);
}

InputBlock ConditionalDistribution::Widened(InputBlock block) const {
  if (!rate) return block;
  const Index last = block.x.cols();
  block.x.conservativeResize(Eigen::NoChange, last + 1);
  for (Index i = 0; i < block.x.rows(); ++i)
    block.x(i, last) = rate->FeatureOf(RowContextAt(block.row_contexts, i));
  return block;
}

void ConditionalDistribution::ForEachAsFitted(const InputBlock& block, Visitor visit) const {
  const Densities rest = estimator->Predict(block, shape);
  const Matrix log_shares = shares ? shares->LogProbabilities(block) : Matrix();
  const auto classes = static_cast<size_t>(log_shares.cols());
  for (size_t i = 0; i < block.rows(); ++i) {
    correction.Apply(
        Distribution(shape, *rest[i], SpanOf(log_shares).subspan(i * classes, classes)),
        [&](const Distribution& corrected) { visit(i, corrected); });
  }
}

void ConditionalDistribution::ForEachRow(const InputBlock& block, Visitor visit) const {
  if (!rate) return ForEachAsFitted(block, visit);
  const InputBlock own = Widened(block);
  InputBlock usual = own;
  usual.x.rightCols(1).setZero();
  std::vector<double> rates(block.rows());
  ForEachAsFitted(
      usual, [&](size_t i, const Distribution& each) { rates[i] = rate->factor * each.Mean(); });
  ForEachAsFitted(own, [&](size_t i, const Distribution& each) {
    const double ratio = rates[i] / each.Mean();
    const TargetShape scaled = shape.Scaled(block.row_context(i).exposure *
                                            (ratio > 0 && std::isfinite(ratio) ? ratio : 1));
    visit(i, Distribution(scaled, each.rest(), each.log_shares()));
  });
}

Vector ConditionalDistribution::Scores(const TrainingSet& rows) const {
  constexpr double kLeastScore = -1e3;
  Vector scores(rows.rows());
  ForEachRow(InputBlock::Of(rows), [&](size_t row, const Distribution& each) {
    const auto i = static_cast<Index>(row);
    scores[i] =
        std::max(each.LogScore(rows.targets[i], rows.structure.OfRow(i).censored), kLeastScore);
  });
  return scores;
}

Densities ConditionalDistribution::Draws(const InputBlock& row, Index count) const {
  const FloatMatrix completions = Widened(row).x;
  Densities draws;
  for (Index j = 0; j < completions.rows(); ++j) {
    const Densities more =
        estimator->Draw(completions.middleRows(j, 1), row.row_context(0), count, shape);
    draws.insert(draws.end(), more.begin(), more.end());
  }
  return draws;
}

void ConditionalDistribution::CorrectMeans(const TrainingSet& set, Job& job) {
  constexpr Index kMostRows = 100'000;
  constexpr Index kBlock = 128;
  // Where the spread is small beside the size, no tail can move the mean by much.
  const double mean = set.Mean(set.targets);
  const bool spread_out = set.Mean(set.targets.cwiseAbs2()) > 1.02 * mean * mean;
  if (set.targets.minCoeff() < 0 || !spread_out || set.structure.censored) return;
  const TrainingSet rows = set.FirstRows(kMostRows);
  const InputBlock all = InputBlock::Of(rows);
  const auto predictions = [&](absl::FunctionRef<void(Index, const Distribution&)> visit) {
    ForBlocks(job, rows.rows(), kBlock, [&](Index first, Index count) {
      ForEachRow(
          all.Rows(static_cast<size_t>(first), static_cast<size_t>(count)),
          [&](size_t i, const Distribution& each) { visit(first + static_cast<Index>(i), each); });
    });
  };
  // A tilt that depends on the mean would not keep it proportional to an exposure.
  if (!set.structure.exposed) correction = MeanCorrection::Fit(rows, predictions);
  if (!rate) return;
  Vector means(rows.rows());
  predictions([&](Index row, const Distribution& each) { means[row] = each.Mean(); });
  rate->factor = Totals(rows, means).Correction();
}

}  // namespace gpserve
