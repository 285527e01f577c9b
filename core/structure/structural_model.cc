#include "core/structure/structural_model.h"

#include <Eigen/Cholesky>
#include <algorithm>

#include "core/data/record_matrix.h"
#include "core/math/special.h"

namespace gpserve {

GroupEffects GroupEffects::Load(RecordReader saved, Index dimensions, Index functions) {
  GroupEffects effects{.slopes = ReadIndices(saved, "slopes", dimensions)};
  RecordReader::Require(effects.size() <= kMost, "slopes");
  effects.prior = Covariance(saved.Array("prior", kMost * kMost).data());
  effects.means = ReadMatrix<double>(saved, "means", functions);
  effects.covariances = ReadMatrix<double>(saved, "covariances", kMost * kMost);
  effects.share_left = saved.Positive("share_left");
  RecordReader::Require(effects.means.rows() == effects.size() * effects.covariances.rows() &&
                            effects.prior(0, 0) > 0,
                        "means");
  return effects;
}

GroupEffects::Loadings GroupEffects::LoadingsAt(const Terms& terms, Features x, Index row) const {
  Loadings loadings(1, 0, 0);
  for (Index k = 1; const Index feature : slopes) loadings[k++] = terms.Line(x, row, feature);
  return loadings;
}

double GroupEffects::ShareLeft(Index group) const {
  if (!Knows(group)) return 1;
  return std::lerp(share_left, 1.0, std::min(Square(covariance(group)(0, 0) / prior(0, 0)), 1.0));
}

GroupSeries GroupSeries::Load(RecordReader saved, Index functions) {
  GroupSeries all{saved.Array("units"), {}, saved.Positive("spread")};
  for (const RecordReader& each : saved.Children("series"))
    all.series.push_back(Series::Load(each, functions));
  RecordReader::Require(!all.groups.empty() && all.groups.size() == all.series.size() &&
                            std::ranges::is_sorted(all.groups),
                        "units");
  return all;
}

const Series* GroupSeries::Of(Index group) const {
  const auto found = std::ranges::equal_range(groups, static_cast<double>(group));
  return found.empty() ? nullptr : &series[static_cast<size_t>(found.begin() - groups.begin())];
}

double GroupSeries::At(const RowContext& row_context, Eigen::RowVectorXd& mean) const {
  if (const Series* own = Of(row_context.group)) return own->At(row_context, mean);
  // Beyond the data, it may have strayed as much further as any other.
  const double variance = spread + series.front().At(row_context, mean);
  mean.setZero();
  return variance;
}

StructuralModel StructuralModel::Load(RecordReader saved, Index dimensions, Index functions) {
  std::shared_ptr<const Forest> forest;
  if (saved.Has("forest")) {
    forest = std::make_shared<Forest>(saved.Child("forest"), dimensions, functions);
    dimensions += functions;
  }
  StructuralModel model{std::move(forest), Terms(saved.Child("terms"), dimensions)};
  const Index width = model.terms.width();
  model.weights = ReadMatrix<double>(saved, "weights", functions);
  model.root = ReadMatrix<double>(saved, "root", width);
  RecordReader::Require(width > 0 && model.weights.rows() == width && model.root.rows() == width,
                        "weights");
  if (saved.Has("effects"))
    model.effects = GroupEffects::Load(saved.Child("effects"), dimensions, functions);
  if (saved.Has("series")) model.series = Series::Load(saved.Child("series"), functions);
  if (saved.Has("unit_series"))
    model.group_series = GroupSeries::Load(saved.Child("unit_series"), functions);
  return model;
}

FloatMatrix StructuralModel::WithScores(Features features) const {
  FloatMatrix x = features;
  if (forest) {
    x.conservativeResize(Eigen::NoChange, x.cols() + weights.cols());
    x.rightCols(weights.cols()) = forest->At(features).cast<float>();
  }
  return x;
}

Marginals StructuralModel::At(Features features, std::span<const RowContext> row_contexts) const {
  const FloatMatrix x = WithScores(features);
  const Matrix values = terms.At(x);
  Marginals f{Matrix(x.rows(), weights.cols()), Vector::Zero(x.rows())};
  Eigen::RowVectorXd row;
  Eigen::RowVectorXd of_time(weights.cols());
  // Each row is worked out alone, so that it gets the same bits in any batch.
  for (Index i = 0; i < x.rows(); ++i) {
    const RowContext& row_context = RowContextAt(row_contexts, i);
    row = values.row(i);
    f.mean.row(i) = row.lazyProduct(weights);
    double& variance = f.variance[i];
    for (Index k = 0; k < row.size(); ++k)
      variance += Square(root.row(k).head(k + 1).dot(row.head(k + 1)));
    if (effects) {
      const GroupEffects::Loadings loadings = effects->LoadingsAt(terms, x, i);
      GroupEffects::Covariance covariance = effects->prior;
      if (effects->Knows(row_context.group)) {
        covariance = effects->covariance(row_context.group);
        f.mean.row(i) += loadings.head(effects->size())
                             .transpose()
                             .lazyProduct(effects->mean(row_context.group));
        variance *= effects->ShareLeft(row_context.group);
      }
      variance += std::max(loadings.dot(covariance * loadings), 0.0);
    }
    if (series) {
      variance += series->At(row_context, of_time);
      f.mean.row(i) += of_time;
    }
    if (group_series) {
      variance += group_series->At(row_context, of_time);
      f.mean.row(i) += of_time;
    }
    variance = std::max(variance + terms.VarianceBeyond(x, i), 1e-30);
  }
  return f;
}

std::vector<Loading> StructuralModel::LoadingsAt(Features row, const RowContext& row_context,
                                                 double group, double noise) const {
  enum Source : uint8_t { kTerms, kSeries, kEffects, kGroupLevel, kGroupSeries };
  const FloatMatrix x = WithScores(row);
  const Eigen::RowVectorXd values =
      terms.At(x).row(0) * std::sqrt(effects ? effects->ShareLeft(row_context.group) : 1);
  std::vector<Loading> loadings;
  for (Index k = 0; k < values.size(); ++k)
    loadings.push_back({FactorOf(kTerms, static_cast<double>(k)),
                        root.row(k).head(k + 1).dot(values.head(k + 1))});
  if (series) series->AddLoadings(row_context, kSeries, loadings);
  if (effects && !std::isnan(group)) {
    GroupEffects::Covariance covariance = effects->prior;
    if (effects->Knows(row_context.group)) covariance = effects->covariance(row_context.group);
    covariance.diagonal().array() += 1e-12;
    const GroupEffects::Loadings own =
        covariance.llt().matrixU() * effects->LoadingsAt(terms, x, 0);
    for (Index k = 0; k < effects->size(); ++k)
      loadings.push_back({FactorOf(FactorOf(kEffects, group), static_cast<double>(k)), own[k]});
  }
  if (group_series && !std::isnan(group)) {
    const Series* own = group_series->Of(row_context.group);
    if (own == nullptr)
      loadings.push_back({FactorOf(kGroupLevel, group), std::sqrt(group_series->spread)});
    (own != nullptr ? *own : group_series->series.front())
        .AddLoadings(row_context, FactorOf(kGroupSeries, group), loadings);
  }
  const double sd = std::sqrt(At(row, {&row_context, 1}).variance[0] + noise);
  for (Loading& loading : loadings) loading.weight /= sd;
  return loadings;
}

}  // namespace gpserve
