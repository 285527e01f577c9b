#pragma once

#include <optional>
#include <span>
#include <vector>

#include "core/likelihood/likelihood.h"
#include "core/structure/terms.h"
#include "core/time/series.h"
#include "core/trees/forest.h"

namespace gpserve {

// The random effects of the units: an intercept, and slopes in up to two features.
struct UnitEffects {
  static constexpr Index kMost = 3;
  using Loadings = Eigen::Matrix<double, kMost, 1>;
  using Covariance = Eigen::Matrix<double, kMost, kMost>;

  static UnitEffects Load(RecordReader saved, Index dimensions, Index functions);
  Record Save() const {
    return RecordOf("slopes", std::vector<double>(slopes.begin(), slopes.end()), "prior", prior,
                    "means", means, "covariances", covariances, "share_left", share_left);
  }

  Index size() const { return 1 + std::ssize(slopes); }
  // Those of the effects that it lacks are 0.
  Loadings LoadingsAt(const Terms& terms, Features x, Index row) const;
  auto mean(Index unit) const { return means.middleRows(unit * size(), size()); }
  Eigen::Map<const Covariance> covariance(Index unit) const {
    return Eigen::Map<const Covariance>(covariances.row(unit).data());
  }

  std::vector<Index> slopes = {};
  Covariance prior = Covariance::Identity();
  Matrix means = {};        // a row for each effect of each unit, and a column for each function
  Matrix covariances = {};  // a row for each unit, given the terms
  // A known unit's effects make up for errors in the terms, and leave this share of their variance.
  double share_left = 1;
};

// How each unit strays from the series that they all share.
struct UnitSeries {
  static UnitSeries Load(RecordReader saved, Index functions);
  Record Save() const { return RecordOf("units", units, "series", series, "spread", spread); }

  // As Series::At.
  double At(const Occasion& occasion, Eigen::RowVectorXd& mean) const;

  std::vector<double> units;  // that have one, in order
  std::vector<Series> series;
  double spread = 0;  // the variance among them, which any other unit gets
};

// The rows that a structural model answers for. The plain GP has the others.
struct Scope {
  bool familiar = true;
  bool unfamiliar = true;

  static Scope Load(RecordReader saved) {
    return {saved.Count("familiar", 1) == 1, saved.Count("unfamiliar", 1) == 1};
  }
  Record Save() const { return RecordOf("familiar", familiar, "unfamiliar", unfamiliar); }
  bool Has(const Occasion& occasion) const { return occasion.familiar ? familiar : unfamiliar; }
};

// A generalised additive mixed model. Its latent values are
//
//     f = terms(x) + series(time) + effects[unit] + series[unit](time)
struct StructuralModel {
  static StructuralModel Load(RecordReader saved, Index dimensions, Index functions);
  Record Save() const {
    return RecordOf("forest", forest, "terms", terms, "weights", weights, "root", root, "effects",
                    effects, "series", series, "unit_series", unit_series);
  }

  // There is an occasion for each row, or none at all.
  Marginals At(Features features, std::span<const Occasion> occasions) const;

  std::shared_ptr<const Forest> forest;  // if there is one, its scores are the terms' last features
  Terms terms;
  Matrix weights = {};
  Matrix root = {};  // of their covariance, which is its transpose times itself
  std::optional<UnitEffects> effects = {};
  std::optional<Series> series = {};
  std::optional<UnitSeries> unit_series = {};
};

}  // namespace gpserve
