#include "core/prepare/random_effects.h"

#include <algorithm>
#include <cmath>
#include <ranges>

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
  explicit MixedModel(const std::vector<Levels>& columns)
      : columns_(&columns), terms_(columns.size()) {}

  // Starts from no effects, and returns what they leave of `y`.
  Vector Fit(Vector y, const Vector& weights, bool learn_variances) {
    for (size_t c = 0; c < terms_.size(); ++c) {
      terms_[c].effects = terms_[c].weights = Vector::Zero(std::ssize((*columns_)[c].counts));
      for (Index i = 0; const Index level : (*columns_)[c].of_row)
        terms_[c].weights[level] += weights[i++];
    }
    const int sweeps = terms_.size() > 1 || learn_variances ? kSweeps : 1;
    for (int sweep = 0; sweep < sweeps; ++sweep) {
      for (size_t c = 0; c < terms_.size(); ++c)
        Update((*columns_)[c].of_row, weights, terms_[c], y);
      if (learn_variances) LearnVariances(y, weights);
    }
    return y;
  }

  // Within a level, a fold's effect falls as its own targets rise, which a GP that could tell the
  // levels apart would learn. `blur` hides that beneath the doubt that there is anyway.
  Eigen::VectorXf Standardised(size_t c, Random* blur) const {
    const Term& term = terms_[c];
    Eigen::ArrayXd effects = term.effects / std::sqrt(term.variance);
    if (blur != nullptr) {
      const Eigen::ArrayXd reliability = Reliability(term);
      effects += (kBlur * reliability * (1 - reliability)).sqrt() *
                 Vector(Normals(effects.size(), 1, *blur)).array();
    }
    return effects.cast<float>();
  }
  // In coarse steps, so that it does not tell the levels apart.
  Eigen::VectorXf Doubt(size_t c) const {
    return ((1 - Reliability(terms_[c])).max(1e-9).log().round() / 2).exp().cast<float>();
  }

 private:
  struct Term {
    Vector effects;
    Vector weights;
    double variance = 0.3;
  };

  Eigen::ArrayXd Reliability(const Term& term) const {
    return term.weights.array() / (term.weights.array() + (noise_ / term.variance));
  }

  void Update(const std::vector<Index>& level_of_row, const Vector& weights, Term& term,
              Vector& left) const {
    Vector sums = term.weights.cwiseProduct(term.effects);
    for (Index i = 0; const Index level : level_of_row) sums[level] += weights[i] * left[i], ++i;
    const Vector change =
        (sums.array() / (term.weights.array() + (noise_ / term.variance))).matrix() - term.effects;
    left -= change(level_of_row);
    term.effects += change;
  }

  // MacKay's fixed point of the evidence. One made-up row or level keeps each above 0.
  void LearnVariances(const Vector& left, const Vector& weights) {
    double freedom = 0;
    for (Term& term : terms_) {
      const double own = Reliability(term).sum();
      term.variance = (term.effects.squaredNorm() + 1e-4) / (own + 1);
      freedom += own;
    }
    noise_ = (weights.dot(left.cwiseAbs2()) + 1e-3) / std::max(weights.sum() - freedom, 1.0);
  }

  const std::vector<Levels>* columns_;
  std::vector<Term> terms_;
  double noise_ = 0.5;
};

// What a fit without one fold says of each level. The fold -1 holds no row, so it is the fit to
// them all.
void Write(const Eigen::VectorXf& values, Index feature, const Levels& levels, int fold,
           const std::vector<int>& fold_of_row, Effects& effects) {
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

std::vector<Effects> FitRandomEffects(const TrainingSet& set, const Matrix& responses,
                                      const std::vector<Levels>& columns,
                                      const std::vector<int>& fold_of_row, Job& job) {
  Index k = responses.cols();
  std::vector<MixedModel> models(static_cast<size_t>(k), MixedModel(columns));
  Matrix adjusted = responses;  // less the fixed effects
  Matrix left = responses;      // and less the random ones too
  for (int round = 0; round < kRounds; ++round) {
    const Matrix random_part = adjusted - left;
    const Matrix fixed_part = responses - random_part;
    adjusted = Residuals(set, fixed_part, Screen(set, fixed_part).features) + random_part;
    job.For(k, [&](Index r) {
      left.col(r) = models[static_cast<size_t>(r)].Fit(adjusted.col(r), set.weights,
                                                       /*learn_variances=*/true);
    });
  }

  // A random slope in x is a random effect on the response over x, with weights of x^2.
  Matrix weights = set.weights.replicate(1, k);
  std::vector<const std::vector<Index>*> levels_of_rows(columns.size());
  std::ranges::transform(columns, levels_of_rows.begin(),
                         [](const Levels& levels) { return &levels.of_row; });
  for (const Index j : FeaturesWithSlopes(set, left.col(0), levels_of_rows)) {
    const Eigen::ArrayXd x = set.x.col(j).cast<double>();
    adjusted.conservativeResize(Eigen::NoChange, k + 1);
    weights.conservativeResize(Eigen::NoChange, k + 1);
    adjusted.col(k) = (x == 0).select(0, left.col(0).array() / x);
    weights.col(k) = set.weights.array() * x.square();
    const Vector rest =
        models.emplace_back(columns).Fit(adjusted.col(k), weights.col(k), /*learn_variances=*/true);
    left.col(0).array() -= x * (adjusted.col(k) - rest).array();
    ++k;
  }

  std::vector<Effects> all;
  all.reserve(columns.size());
  for (const Levels& levels : columns)
    all.push_back({FloatMatrix(levels.counts.size(), k + 1), FloatMatrix(set.rows(), k + 1)});
  const int folds = std::ranges::max(fold_of_row) + 1;
  job.For(k, [&](Index r) {
    MixedModel& model = models[static_cast<size_t>(r)];
    Random blur(static_cast<uint64_t>(r));
    for (int fold = -1; fold < folds; ++fold) {
      job.Checkpoint();
      const auto is_out = [&](Index i) { return fold_of_row[static_cast<size_t>(i)] == fold; };
      model.Fit(
          adjusted.col(r),
          Vector::NullaryExpr(set.rows(), [&](Index i) { return is_out(i) ? 0 : weights(i, r); }),
          /*learn_variances=*/false);
      for (size_t c = 0; c < columns.size(); ++c) {
        Write(model.Standardised(c, fold < 0 ? nullptr : &blur), r, columns[c], fold, fold_of_row,
              all[c]);
        if (r == 0) Write(model.Doubt(c), k, columns[c], fold, fold_of_row, all[c]);
      }
    }
  });
  return all;
}

}  // namespace gpserve
