#pragma once

#include <optional>
#include <span>
#include <vector>

#include "core/data/record_indices.h"
#include "core/likelihood/likelihood.h"
#include "core/structure/terms.h"
#include "core/time/series.h"
#include "core/trees/forest.h"

namespace gpserve {

// The random effects of the groups: an intercept, and slopes in up to two features.
struct GroupEffects {
  static constexpr Index kMost = 3;
  using Loadings = Eigen::Matrix<double, kMost, 1>;
  using Covariance = Eigen::Matrix<double, kMost, kMost>;

  static GroupEffects Load(RecordReader saved, Index dimensions, Index functions);
  Record Save() const {
    return RecordOf("slopes", IndicesToSave(slopes), "prior", prior, "means", means, "covariances",
                    covariances, "share_left", share_left);
  }

  Index size() const { return 1 + std::ssize(slopes); }
  // Those of the effects that it lacks are 0.
  Loadings LoadingsAt(const Terms& terms, Features x, Index row) const;
  auto mean(Index group) const { return means.middleRows(group * size(), size()); }
  Eigen::Map<const Covariance> covariance(Index group) const {
    return Eigen::Map<const Covariance>(covariances.row(group).data());
  }

  bool Knows(Index group) const { return group >= 0 && group < covariances.rows(); }
  // The share of the terms' variance that is left for a row of this group.
  double ShareLeft(Index group) const;

  std::vector<Index> slopes = {};
  Covariance prior = Covariance::Identity();
  Matrix means = {};        // a row for each effect of each group, and a column for each function
  Matrix covariances = {};  // a row for each group, given the terms
  // A known group's effects make up for errors in the terms, and leave this share of their
  // variance.
  double share_left = 1;
};

// How each group strays from the series that they all share.
struct GroupSeries {
  static GroupSeries Load(RecordReader saved, Index functions);
  Record Save() const { return RecordOf("units", groups, "series", series, "spread", spread); }

  // Null if the group has none.
  const Series* Of(Index group) const;
  // As Series::At.
  double At(const RowContext& row_context, Eigen::RowVectorXd& mean) const;

  std::vector<double> groups;  // that have one, in order
  std::vector<Series> series;
  double spread = 0;  // the variance among them, which any other group gets
};

// A generalised additive mixed model. Its latent values are
//
//     f = terms(x) + series(time) + effects[group] + series[group](time)
struct StructuralModel {
  static StructuralModel Load(RecordReader saved, Index dimensions, Index functions);
  Record Save() const {
    return RecordOf("forest", forest, "terms", terms, "weights", weights, "root", root, "effects",
                    effects, "series", series, "unit_series", group_series);
  }

  // There is a context for each row, or none at all.
  Marginals At(Features features, std::span<const RowContext> row_contexts) const;
  // Those of one row's latent value plus noise of this variance, in units of their standard
  // deviation. `group` tells groups apart even if they are new, and is NaN if the row names none.
  std::vector<Loading> LoadingsAt(Features row, const RowContext& row_context, double group,
                                  double noise) const;

  std::shared_ptr<const Forest> forest;  // if there is one, its scores are the terms' last features
  Terms terms;
  Matrix weights = {};
  Matrix root = {};  // of their covariance, which is its transpose times itself
  std::optional<GroupEffects> effects = {};
  std::optional<Series> series = {};
  std::optional<GroupSeries> group_series = {};

 private:
  FloatMatrix WithScores(Features features) const;
};

}  // namespace gpserve
