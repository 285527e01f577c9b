#include "core/structure/mixed_posterior.h"

#include <Eigen/Cholesky>
#include <Eigen/LU>
#include <algorithm>
#include <array>
#include <cmath>

#include "core/math/linear_algebra.h"

namespace gpserve {
namespace {

constexpr Index kBlock = 512;
constexpr double kLeastVariance = 1e-12;

// How the variances of one kind of term are learned.
struct Shrinkage {
  double kinship;  // the made-up weights by which each is drawn to the usual one of its kind
  double bar;      // the mean squared z-score below which a term dwindles away
};
constexpr std::array<Shrinkage, 4> kShrinkage = {{{}, {1, 1}, {0.3, 1.3}, {0.3, 3}}};

}  // namespace

MixedPosterior::MixedPosterior(const TrainingSet& set, const Vector& pooling,
                               StructuralModel& model, Job& job)
    : set_(set),
      pooling_(pooling),
      model_(model),
      job_(job),
      values_(set.rows(), model.terms.width()) {
  ForBlocks(job, set.rows(), kBlock, [&](Index first, Index count) {
    values_.middleRows(first, count) = model.terms.At(set.x.middleRows(first, count));
  });
  for (Index i = 0; model.effects && i < set.rows(); ++i)
    loadings_.push_back(model.effects->LoadingsAt(model.terms, set.x, i));
}

// The lower triangle. The parts are the same whatever the number of threads.
Matrix MixedPosterior::Gram(const Matrix& rows, const Vector& weights) const {
  const Index parts = std::clamp<Index>(rows.rows() / (4 * kBlock), 1, 8);
  std::vector<Matrix> grams(static_cast<size_t>(parts), Matrix::Zero(rows.cols(), rows.cols()));
  job_.For(parts, [&](Index part) {
    for (Index first = part * kBlock; first < rows.rows(); first += parts * kBlock) {
      job_.Checkpoint();
      const Index count = std::min(kBlock, rows.rows() - first);
      const Matrix scaled =
          weights.segment(first, count).cwiseSqrt().asDiagonal() * rows.middleRows(first, count);
      AddGram<double>(scaled, grams[static_cast<size_t>(part)]);
    }
  });
  for (size_t part = 1; part < grams.size(); ++part) grams.front() += grams[part];
  return grams.front();
}

Matrix MixedPosterior::EliminateGroups(const Vector& lambda) {
  GroupEffects& effects = *model_.effects;
  const Index groups = set_.structure.groups;
  const Index size = effects.size();
  group_precisions_.assign(static_cast<size_t>(groups), Covariance::Zero());
  couplings_.setZero(groups * size, values_.cols());
  for (Index i = 0; const GroupEffects::Loadings& loadings : loadings_) {
    const Index group = set_.structure.OfRow(i).group;
    group_precisions_[static_cast<size_t>(group)] += lambda[i] * loadings * loadings.transpose();
    couplings_.middleRows(group * size, size) +=
        (lambda[i] * loadings.head(size)).lazyProduct(values_.row(i));
    ++i;
  }
  const Covariance prior_precision = effects.prior.inverse();
  effects.covariances.resize(groups, Covariance::SizeAtCompileTime);
  Matrix scaled(couplings_.rows(), couplings_.cols());
  for (Index group = 0; group < groups; ++group) {
    const Covariance covariance =
        (group_precisions_[static_cast<size_t>(group)] + prior_precision).inverse();
    effects.covariances.row(group) = covariance.reshaped();
    const Covariance root = covariance.llt().matrixU();
    scaled.middleRows(group * size, size) =
        root.topLeftCorner(size, size).lazyProduct(couplings_.middleRows(group * size, size));
  }
  return Gram(scaled, Vector::Ones(scaled.rows()));
}

Vector MixedPosterior::Factorise(const Vector& lambda) {
  Matrix precision = Gram(values_, lambda);
  // A share of each diagonal entry keeps rounding from outweighing a vague prior.
  precision.diagonal() *= 1 + 1e-12;
  if (model_.effects) precision -= EliminateGroups(lambda);
  for (Index k = 0; const Term& term : model_.terms.all()) {
    precision.diagonal().segment(k, term.width).array() += 1 / term.variance;
    k += term.width;
  }
  Symmetrise(precision);
  model_.root = InverseCholesky(precision);
  return Variances();
}

Vector MixedPosterior::Variances() {
  std::optional<GroupEffects>& effects = model_.effects;
  if (effects) {
    whitened_couplings_ = couplings_;
    TimesLowerTranspose<double>(model_.root, whitened_couplings_);
  }
  Vector variances(set_.rows());
  Vector shares_left(set_.rows());
  ForBlocks(job_, set_.rows(), kBlock, [&](Index first, Index count) {
    Matrix whitened = values_.middleRows(first, count);
    TimesLowerTranspose<double>(model_.root, whitened);
    variances.segment(first, count) = whitened.rowwise().squaredNorm();
    for (Index i = first; effects && i < first + count; ++i) {
      const Index group = set_.structure.OfRow(i).group;
      const Index size = effects->size();
      const GroupEffects::Loadings& loadings = loadings_[static_cast<size_t>(i)];
      const GroupEffects::Loadings spread = effects->covariance(group) * loadings;
      const double left =
          (whitened.row(i - first) - spread.head(size).transpose().lazyProduct(
                                         whitened_couplings_.middleRows(group * size, size)))
              .squaredNorm();
      shares_left[i] = left / variances[i];
      variances[i] = left + loadings.dot(spread);
    }
  });
  if (effects) effects->share_left = std::clamp(shares_left.mean(), 1e-12, 1.0);
  return variances;
}

void MixedPosterior::SolveGroups() {
  GroupEffects& effects = *model_.effects;
  const Index size = effects.size();
  effects.means.resizeLike(group_pulls_);
  for (Index group = 0; group < set_.structure.groups; ++group) {
    effects.means.middleRows(group * size, size) =
        effects.covariance(group)
            .topLeftCorner(size, size)
            .lazyProduct(group_pulls_.middleRows(group * size, size));
  }
}

Matrix MixedPosterior::Solve(const Matrix& nu) {
  const std::optional<GroupEffects>& effects = model_.effects;
  Matrix pull = values_.transpose() * nu;
  if (effects) {
    group_pulls_.setZero(couplings_.rows(), nu.cols());
    for (Index i = 0; const GroupEffects::Loadings& loadings : loadings_) {
      group_pulls_.middleRows(set_.structure.OfRow(i).group * effects->size(), effects->size()) +=
          loadings.head(effects->size()).lazyProduct(nu.row(i));
      ++i;
    }
    SolveGroups();
    pull -= couplings_.transpose() * effects->means;
  }
  model_.weights = LowerTransposeTimes(model_.root, LowerTimes(model_.root, pull));
  Matrix means = values_ * model_.weights;
  if (!effects) return means;
  group_pulls_ -= couplings_ * model_.weights;
  SolveGroups();
  for (Index i = 0; const GroupEffects::Loadings& loadings : loadings_) {
    means.row(i) += loadings.head(effects->size())
                        .transpose()
                        .lazyProduct(effects->mean(set_.structure.OfRow(i).group));
    ++i;
  }
  return means;
}

Vector MixedPosterior::DegreesOfFreedom() const {
  const Vector variances = model_.root.colwise().squaredNorm();
  Vector freedom(model_.terms.all().size());
  for (Index t = 0, k = 0; const Term& term : model_.terms.all()) {
    freedom[t++] = std::max(
        static_cast<double>(term.width) - (variances.segment(k, term.width).sum() / term.variance),
        0.0);
    k += term.width;
  }
  return freedom;
}

Matrix MixedPosterior::MeanOf(absl::FunctionRef<bool(const Term&)> chosen) const {
  Matrix weights = model_.weights;
  for (Index k = 0; const Term& term : model_.terms.all()) {
    if (!chosen(term)) weights.middleRows(k, term.width).setZero();
    k += term.width;
  }
  return values_ * weights;
}

// MacKay's fixed point. Each variance is drawn to the geometric mean of its kind, and to the one
// that the pooled terms of its kind would have if they shared it.
void MixedPosterior::LearnTermVariances(double prior_weight) {
  struct OfKind {
    double logs = 0;
    double count = 0;
    double pooled_squares = 0;
    double pooled_freedom = 1e-30;
  };
  std::vector<Term>& terms = model_.terms.all();
  const Vector freedom = DegreesOfFreedom();
  Vector squares(terms.size());
  Vector pooling = Vector::Zero(squares.size());
  std::array<OfKind, kShrinkage.size()> kinds;
  for (Index t = 0, k = 0; const Term& term : terms) {
    squares[t] = model_.weights.middleRows(k, term.width).squaredNorm() /
                 static_cast<double>(model_.weights.cols());
    if (term.kind != Term::Kind::kConstant) pooling[t] = pooling_[term.feature];
    if (term.kind == Term::Kind::kProduct)
      pooling[t] = std::max(pooling[t], pooling_[term.partner]);
    OfKind& kind = kinds[static_cast<size_t>(term.kind)];
    kind.logs += std::log(term.variance);
    ++kind.count;
    kind.pooled_squares += pooling[t] * squares[t];
    kind.pooled_freedom += pooling[t] * freedom[t];
    k += term.width;
    ++t;
  }
  for (Index t = -1; Term & term : terms) {
    ++t;
    if (term.kind == Term::Kind::kConstant) continue;
    const auto [kinship, bar] = kShrinkage[static_cast<size_t>(term.kind)];
    const OfKind& kind = kinds[static_cast<size_t>(term.kind)];
    // Terms that are all but gone have no weight in each other's fate.
    const double presence = std::min(freedom[t] + 1e-9, 1.0);
    const double sum = squares[t] + (presence * kinship * std::exp(kind.logs / kind.count)) +
                       (presence * pooling[t] * kind.pooled_squares / (bar * kind.pooled_freedom));
    const double prior = prior_weight / kind.count;
    term.variance =
        std::clamp((sum + (prior / kind.count)) /
                       ((bar * freedom[t]) + (presence * (kinship + pooling[t])) + prior),
                   kLeastVariance, 1e4);
  }
}

// Expectation-maximisation of the restricted likelihood. Its steps are short, but cheap.
void MixedPosterior::LearnGroupCovariance() {
  constexpr int kSteps = 12;
  GroupEffects& effects = *model_.effects;
  const Index size = effects.size();
  std::vector<std::pair<Covariance, Covariance>>
      groups;  // the precision, and the second moment of the pull
  for (Index group = 0; const Covariance& precision : group_precisions_) {
    const auto pull = group_pulls_.middleRows(group * size, size);
    const auto doubt = whitened_couplings_.middleRows(group++ * size, size);
    if (precision(0, 0) == 0) continue;
    groups.emplace_back(precision, Covariance::Zero()).second.topLeftCorner(size, size) =
        (pull.lazyProduct(pull.transpose()) / static_cast<double>(pull.cols())) +
        doubt.lazyProduct(doubt.transpose());
  }
  // Dividing by one fewer keeps the variance from 0, which a few groups can never prove.
  const auto count = static_cast<double>(groups.size());
  const double divisor = count - std::min(count / 8, 1.0);
  for (int step = 0; step < kSteps; ++step) {
    job_.Checkpoint();
    const Covariance prior_precision = effects.prior.inverse();
    Covariance sum = Covariance::Zero();
    for (const auto& [precision, moment] : groups) {
      const Covariance covariance = (precision + prior_precision).inverse();
      sum += covariance + (covariance * moment * covariance);
    }
    sum.diagonal() = (sum.diagonal() * (1 + 1e-6)).array() + kLeastVariance;
    // The constant's prior is all that bounds the variance of a lone group.
    const double cut = std::min(25 * divisor / sum(0, 0), 1.0);
    effects.prior.topLeftCorner(size, size) =
        cut * (sum + sum.transpose()).topLeftCorner(size, size) / (2 * divisor);
  }
}

void MixedPosterior::LearnVariances(double prior_weight) {
  LearnTermVariances(prior_weight);
  if (model_.effects) LearnGroupCovariance();
}

}  // namespace gpserve
