#include "core/prepare/random_effects.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "core/math/matrix.h"
#include "core/prepare/screening.h"

namespace gpserve {
namespace {

constexpr int kRounds = 3;  // between the fixed and the random effects
constexpr int kSweeps = 8;
constexpr double kBlur = 0.4;  // as a share of an effect's posterior variance
// Its own target is too small a part of such a level's mean to give itself away, and folds would
// only add differences between rows that are alike.
constexpr double kCommonLevel = 100;

// One response, by backfitting.
class MixedModel {
 public:
  // It borrows both.
  MixedModel(const std::vector<Levels>& columns, RandomEffects::Variances& variances)
      : columns_(&columns),
        variances_(&variances),
        terms_(columns.size()),
        // A column goes before any that is nested in it, or that one would take its effects.
        order_(OrderOf(Vector::NullaryExpr(std::ssize(columns), [&](Index c) {
          return static_cast<double>(columns[static_cast<size_t>(c)].counts.size());
        }))) {}

  // Starts from no effects, and returns what they leave of `y`.
  Vector Fit(Vector y, const Vector& weights, bool learn_variances) {
    for (size_t c = 0; c < terms_.size(); ++c) {
      terms_[c].effects = terms_[c].weights = Vector::Zero(std::ssize((*columns_)[c].counts));
      for (Index i = 0; const Index level : (*columns_)[c].of_row)
        terms_[c].weights[level] += weights[i++];
    }
    const int sweeps = terms_.size() > 1 || learn_variances ? kSweeps : 1;
    for (int sweep = 0; sweep < sweeps; ++sweep) {
      for (const Index c : order_) Update(static_cast<size_t>(c), weights, y);
      if (learn_variances) LearnVariances(y, weights);
    }
    return y;
  }

  // Within a level, a fold's effect falls as its own targets rise, which a GP that could tell the
  // levels apart would learn. `blur` hides that beneath the doubt that there is anyway.
  Eigen::VectorXf Standardised(size_t c, Random* blur) const {
    Eigen::ArrayXd effects = terms_[c].effects / std::sqrt(variances_->of_columns[c]);
    if (blur != nullptr) {
      const Eigen::ArrayXd reliability = Reliability(c);
      effects += (kBlur * reliability * (1 - reliability)).sqrt() *
                 Vector(Normals(effects.size(), 1, *blur)).array();
    }
    return effects.cast<float>();
  }
  // In coarse steps, so that it does not tell the levels apart.
  Eigen::VectorXf Doubt(size_t c) const {
    return ((1 - Reliability(c)).max(1e-9).log().round() / 2).exp().cast<float>();
  }

  const Vector& weights_of_levels(size_t c) const { return terms_[c].weights; }

 private:
  struct Term {
    Vector effects;
    Vector weights;
  };

  Eigen::ArrayXd Precisions(size_t c) const {
    return terms_[c].weights.array() + (variances_->noise / variances_->of_columns[c]);
  }
  Eigen::ArrayXd Reliability(size_t c) const { return terms_[c].weights.array() / Precisions(c); }

  void Update(size_t c, const Vector& weights, Vector& left) {
    const std::vector<Index>& level_of_row = (*columns_)[c].of_row;
    Term& term = terms_[c];
    Vector sums = term.weights.cwiseProduct(term.effects);
    for (Index i = 0; const Index level : level_of_row) sums[level] += weights[i] * left[i], ++i;
    const Vector change = (sums.array() / Precisions(c)).matrix() - term.effects;
    left -= change(level_of_row);
    term.effects += change;
  }

  // MacKay's fixed point of the evidence. One made-up row or level keeps each above 0.
  void LearnVariances(const Vector& left, const Vector& weights) {
    double freedom = 0;
    for (size_t c = 0; c < terms_.size(); ++c) {
      const double own = Reliability(c).sum();
      variances_->of_columns[c] = (terms_[c].effects.squaredNorm() + 1e-4) / (own + 1);
      freedom += own;
    }
    variances_->noise =
        (weights.dot(left.cwiseAbs2()) + 1e-3) / std::max(weights.sum() - freedom, 1.0);
  }

  const std::vector<Levels>* columns_;
  RandomEffects::Variances* variances_;
  std::vector<Term> terms_;
  std::vector<Index> order_;
};

// The features that screening finds. A time that hardly varies within the levels of a column, as
// among products that come and go, has only as much evidence of a trend as there are levels.
std::vector<Index> FixedFeatures(const TrainingSet& set, const Matrix& responses,
                                 const std::vector<Levels>& columns) {
  constexpr float kShareWithin = 0.01F;  // of a feature's variance
  std::vector<Index> features = Screen(set, responses).features;
  for (const Levels& levels : columns) {
    std::vector<Index> first_of(levels.counts.size(), -1);
    std::vector<Index> firsts;
    std::vector<Index> first_of_row;
    for (Index i = 0; const Index level : levels.of_row) {
      Index& first = first_of[static_cast<size_t>(level)];
      if (first < 0) firsts.push_back(first = i);
      first_of_row.push_back(first);
      ++i;
    }
    const auto is_of_levels = [&](Index j) {
      const Eigen::ArrayXf x = set.x.col(j);
      return set.structure.OfFeature(j) == Role::kTrend &&
             (x - x(first_of_row)).square().sum() <
                 2 * kShareWithin * (x - x.mean()).square().sum();
    };
    if (std::ranges::none_of(features, is_of_levels)) continue;
    const std::vector<Index> among_levels =
        Screen(set.WithRows(firsts), responses(firsts, Eigen::seqN(0, responses.cols()))).features;
    std::erase_if(features, [&](Index j) {
      return is_of_levels(j) && std::ranges::count(among_levels, j) == 0;
    });
  }
  return features;
}

// What a fit without one fold says of each level. The fold -1 holds no row, so it is the fit to
// them all.
void Write(const Eigen::VectorXf& values, Index feature, int fold,
           const std::vector<int>& fold_of_row, Effects& effects) {
  const Levels& levels = *effects.levels;
  if (fold < 0) effects.of_level.col(feature) = values;
  for (size_t i = 0; i < fold_of_row.size(); ++i) {
    const Index level = levels.of_row[i];
    const bool common = levels.counts[static_cast<size_t>(level)] >= kCommonLevel;
    if (fold == (common ? -1 : fold_of_row[i]))
      effects.of_row(static_cast<Index>(i), feature) = values[level];
  }
}

}  // namespace

std::vector<Index> FeaturesWithSlopes(const TrainingSet& set, const Vector& left,
                                      const std::vector<const std::vector<Index>*>& columns) {
  constexpr double kEvidence = 4;  // in standard deviations
  constexpr size_t kMostSlopes = 2;
  std::vector<std::pair<double, Index>> found;
  for (Index j = 0; j < set.dimensions(); ++j) {
    const Eigen::ArrayXd scores =
        set.weights.array() * left.array() * set.x.col(j).cast<double>().array();
    double evidence = 0;
    for (const std::vector<Index>* levels : columns) {
      // Without slopes, the products of scores within a level have a mean of 0.
      Eigen::ArrayXd sums = Eigen::ArrayXd::Zero(std::ranges::max(*levels) + 1);
      Eigen::ArrayXd squares = sums;
      for (Index i = 0; const Index level : *levels) {
        sums[level] += scores[i];
        squares[level] += scores[i] * scores[i];
        ++i;
      }
      evidence = std::max(evidence, (sums.square() - squares).sum() /
                                        std::sqrt((2 * squares.square().sum()) + 1e-30));
    }
    if (evidence > kEvidence) found.emplace_back(-evidence, j);
  }
  std::ranges::sort(found);
  std::vector<Index> features;
  for (const auto& [evidence, j] : found | std::views::take(kMostSlopes)) features.push_back(j);
  return features;
}

RandomEffects::RandomEffects(const TrainingSet& set, const Matrix& responses,
                             std::vector<Levels> columns, std::vector<int> fold_of_row, Job& job)
    : columns_(std::move(columns)),
      fold_of_row_(std::move(fold_of_row)),
      adjusted_(responses),
      weights_(set.weights.replicate(1, responses.cols())) {
  const Variances start{std::vector<double>(columns_.size(), 0.3)};
  const auto learn = [&](Index r) {
    return MixedModel(columns_, variances_[static_cast<size_t>(r)])
        .Fit(adjusted_.col(r), weights_.col(r), /*learn_variances=*/true);
  };
  variances_.assign(static_cast<size_t>(responses.cols()), start);
  Matrix left = responses;  // less the fixed and the random effects
  for (int round = 0; round < kRounds; ++round) {
    const Matrix random_part = adjusted_ - left;
    const Matrix fixed_part = responses - random_part;
    adjusted_ = Residuals(set, fixed_part, FixedFeatures(set, fixed_part, columns_)) + random_part;
    job.For(responses.cols(), [&](Index r) { left.col(r) = learn(r); });
  }

  // A random slope in x is a random effect on the response over x, with weights of x^2.
  std::vector<const std::vector<Index>*> levels_of_rows(columns_.size());
  std::ranges::transform(columns_, levels_of_rows.begin(),
                         [](const Levels& levels) { return &levels.of_row; });
  for (const Index j : FeaturesWithSlopes(set, left.col(0), levels_of_rows)) {
    const Eigen::ArrayXd x = set.x.col(j).cast<double>();
    const Index k = adjusted_.cols();
    adjusted_.conservativeResize(Eigen::NoChange, k + 1);
    weights_.conservativeResize(Eigen::NoChange, k + 1);
    adjusted_.col(k) = (x == 0).select(0, left.col(0).array() / x);
    weights_.col(k) = set.weights.array() * x.square();
    variances_.push_back(start);
    left.col(0).array() -= x * (adjusted_.col(k) - learn(k)).array();
  }
}

std::vector<Effects> RandomEffects::Estimate(const Vector& shares, Job& job) const {
  const Index k = adjusted_.cols();
  std::vector<Effects> all;
  all.reserve(columns_.size());
  for (const Levels& levels : columns_)
    all.push_back(
        {&levels, FloatMatrix(levels.counts.size(), k + 1), FloatMatrix(shares.size(), k + 1)});
  const int folds = std::ranges::max(fold_of_row_) + 1;
  job.For(k, [&](Index r) {
    Variances variances = variances_[static_cast<size_t>(r)];
    MixedModel model(columns_, variances);
    Random blur(static_cast<uint64_t>(r));
    for (int fold = -1; fold < folds; ++fold) {
      job.Checkpoint();
      const auto weight_of = [&](Index i) {
        return fold_of_row_[static_cast<size_t>(i)] == fold ? 0 : shares[i] * weights_(i, r);
      };
      model.Fit(adjusted_.col(r), Vector::NullaryExpr(shares.size(), weight_of),
                /*learn_variances=*/false);
      for (size_t c = 0; c < columns_.size(); ++c) {
        Write(model.Standardised(c, fold < 0 ? nullptr : &blur), r, fold, fold_of_row_, all[c]);
        if (r > 0) continue;
        Write(model.Doubt(c), k, fold, fold_of_row_, all[c]);
        if (fold < 0)
          all[c].of_level.col(k) =
              (model.weights_of_levels(c).array() > 0).select(all[c].of_level.col(k), NAN);
      }
    }
  });
  return all;
}

}  // namespace gpserve
