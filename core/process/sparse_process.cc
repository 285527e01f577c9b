#include "core/process/sparse_process.h"

#include <algorithm>
#include <limits>
#include <mutex>
#include <utility>
#include <vector>

#include "core/math/linear_algebra.h"
#include "core/math/special.h"

namespace gpserve {
namespace {

constexpr Index kBlock = 256;
constexpr Index kMostShares = 16;
constexpr Index kMostEntriesInDouble = Index{1} << 24;

// A product with a square matrix repacks it at each call, so it wants taller blocks.
Index TallBlock(Index terms) { return std::clamp<Index>(terms / 2, kBlock, 1024); }

// Adds up add(first, count, sum) over blocks of rows. The rows are dealt into a fixed number of
// shares, each with a sum of its own, so that the rounding is the same on any number of threads.
template <typename T, typename Add>
Matrix SumOverBlocks(Job& job, Index rows, Index block, Index height, Index width, const Add& add) {
  const Index wanted = std::clamp<Index>(rows / std::max(2 * block, 2 * width), 1, kMostShares);
  const Index shares = wanted > 1 ? wanted / 2 * 2 : 1;
  std::vector<MatrixOf<T>> sums(static_cast<size_t>(shares));
  std::vector<bool> finished(sums.size());
  Matrix total = Matrix::Zero(height, width);
  size_t added = 0;
  std::mutex adding;
  job.For(shares, [&](Index share) {
    MatrixOf<T>& sum = sums[static_cast<size_t>(share)];
    sum.setZero(height, width);
    const Index end = rows * (share + 1) / shares;
    for (Index first = rows * share / shares; first < end; first += block) {
      job.Checkpoint();
      add(first, std::min(block, end - first), sum);
    }
    // The sums may be large, so each is freed as soon as its turn comes.
    const std::scoped_lock lock(adding);
    finished[static_cast<size_t>(share)] = true;
    for (; added < sums.size() && finished[added]; ++added)
      total += std::exchange(sums[added], {}).template cast<double>();
  });
  return total;
}

// terms(first, count, scratch) gives a block of some matrix M. Returns the log likelihood at M w.
template <typename T, typename BlockOfTerms>
Slope Differentiate(Index rows, LogLikelihoodOfRows log_likelihood, const Matrix& w, Job& job,
                    const BlockOfTerms& terms) {
  const MatrixOf<T>& weights = w.cast<T>();
  // With few functions the products are cheap, and short blocks keep the terms in cache.
  const Index height = std::min(kBlock, (kBlock / 8) * w.cols());
  // The extra row carries the value.
  const Matrix sums = SumOverBlocks<double>(
      job, rows, height, w.rows() + 1, w.cols(), [&](Index first, Index count, Matrix& sum) {
        MatrixOf<T> scratch;
        const ConstView<T> block = terms(first, count, scratch);
        FloatMatrix f = MatrixOf<T>(block * weights).template cast<float>();
        sum(w.rows(), 0) += log_likelihood(first, f);
        sum.topRows(w.rows()) +=
            MatrixOf<T>(block.transpose() * f.cast<T>()).template cast<double>();
      });
  return {sums(w.rows(), 0), sums.topRows(w.rows())};
}

// It computes in T, and holds Psi in `Stored`.
template <typename T, typename Stored = T>
class SparseProcessIn final : public SparseProcess {
 public:
  SparseProcessIn(Basis basis, Features x, Job& job)
      : basis_(std::move(basis)),
        x_(x),
        job_(job),
        terms_(basis_.covariance(), basis_.anchors()),
        psi_(x.rows(), terms_.room()),
        missed_(x.rows()) {
    const MatrixOf<T> whiten = basis_.whiten().cast<T>();
    ForBlocks(job_, x.rows(), TallBlock(size()), [&](Index first, Index count) {
      MatrixOf<T> block(count, terms_.room());
      terms_.Compute(x.middleRows(first, count), block);
      TimesLowerTranspose<T>(whiten, block.leftCols(size()));
      for (Index i = 0; i < count; ++i) {
        const double prior = basis_.covariance().PriorVariance(SpanOf(x.row(first + i)));
        missed_[first + i] = std::max(prior - block.row(i).head(size()).squaredNorm(), 0.0);
      }
      psi_.middleRows(first, count) = block.template cast<Stored>();
    });
  }

  const Basis& basis() const override { return basis_; }
  Job& job() const override { return job_; }
  Features x() const override { return x_; }
  const Vector& missed() const override { return missed_; }

  Matrix Times(const Matrix& w, Index count) const override {
    const MatrixOf<T>& weights = w.cast<T>();
    Matrix f(count, w.cols());
    ForBlocks(job_, count, 4 * kBlock, [&](Index first, Index height) {
      f.middleRows(first, height) =
          MatrixOf<T>(Block(first, height) * weights).template cast<double>();
    });
    return f;
  }

  Matrix TransposeTimes(const Matrix& r) const override {
    return SumOverBlocks<double>(
        job_, r.rows(), 2 * kBlock, size(), r.cols(), [&](Index first, Index count, Matrix& sum) {
          const MatrixOf<T> part = r.middleRows(first, count).cast<T>();
          sum += MatrixOf<T>(Block(first, count).transpose() * part).template cast<double>();
        });
  }

  Matrix Gram(const Vector& lambda) const override {
    // Rows with no weight, such as those that a classifier is sure of, cost nothing.
    const double negligible = 1e-4 * std::min(lambda.mean(), 1.0);
    const auto add = [&](Index first, Index count, MatrixOf<T>& sum) {
      MatrixOf<T> scaled(count, size());
      Index kept = 0;
      for (Index i = first; i < first + count; ++i) {
        if (lambda[i] <= negligible) continue;
        scaled.row(kept++) = static_cast<T>(std::sqrt(lambda[i])) * Block(i, 1);
      }
      AddGram<T>(scaled.topRows(kept), sum);
    };
    Matrix gram = SumOverBlocks<T>(job_, lambda.size(), TallBlock(size()), size(), size(), add);
    Symmetrise(gram);
    // This much covers the rounding, which could otherwise outweigh the prior in a direction that
    // the data leave open.
    gram.diagonal() *= 1 + (8.0 * std::numeric_limits<T>::epsilon());
    return gram;
  }

  Vector SquaredNorms(const Matrix& lower) const override {
    const MatrixOf<T>& factor = lower.cast<T>();
    Vector norms(rows());
    ForBlocks(job_, rows(), TallBlock(size()), [&](Index first, Index count) {
      MatrixOf<T> block = Block(first, count).leftCols(factor.rows());
      TimesLowerTranspose<T>(factor, block);
      norms.segment(first, count) = block.rowwise().squaredNorm().template cast<double>();
    });
    return norms;
  }

  Slope LogLikelihood(LogLikelihoodOfRows log_likelihood, const Matrix& w) const override {
    return Differentiate<T>(rows(), log_likelihood, w, job_,
                            [&](Index first, Index count, MatrixOf<T>& /*scratch*/) {
                              return ConstView<T>(Block(first, count));
                            });
  }

  Slope Streamed(Features x, LogLikelihoodOfRows log_likelihood, const Matrix& w) const override {
    const auto terms = [&](Index first, Index count, MatrixOf<T>& scratch) {
      scratch.resize(count, terms_.room());
      terms_.Compute(x.middleRows(first, count), scratch);
      return ConstView<T>(scratch.leftCols(size()));
    };
    // Whitening the weights instead of the terms saves the product that grows with anchors squared.
    Slope slope = Differentiate<T>(x.rows(), log_likelihood,
                                   LowerTransposeTimes(basis_.whiten(), w), job_, terms);
    slope.gradient = basis_.whiten() * slope.gradient;
    return slope;
  }

  CovarianceGradient PullBack(const BasisGradient& by) const override {
    const Covariance& covariance = basis_.covariance();
    const Index m = basis_.anchors().rows();
    const Index parameters = covariance.correlation_parameters();
    if (m == 0) return {Eigen::RowVectorXd::Zero(parameters), 0, by.inner.trace()};
    const Matrix whiten = basis_.whiten().bottomRightCorner(m, m);
    const MatrixOf<T> by_fit = TimesLower(by.w.bottomRows(m).transpose(), whiten).cast<T>();
    const MatrixOf<T> by_spread = TimesLower(by.spread.rightCols(m), whiten).cast<T>();

    // Through the correlations of rows with anchors, and then of anchors with each other.
    Matrix sums = SumOverBlocks<double>(
        job_, rows(), kBlock, 1, parameters, [&](Index first, Index count, Matrix& sum) {
          MatrixOf<T> by_rho = MatrixOf<T>::Zero(count, Padded(m));
          by_rho.leftCols(m).noalias() = Block(first, count) * by_spread;
          by_rho.array().colwise() *= -by.lambda.segment(first, count).cast<T>().array();
          const MatrixOf<T> residual = by.residual.middleRows(first, count).cast<T>();
          by_rho.leftCols(m).noalias() += residual * by_fit;
          sum += terms_.PullBack(x_.middleRows(first, count), by_rho);
        });
    MatrixOf<T> by_rho = PaddedCopy<T>(
        LowerTransposeTimes(whiten, TimesLower(by.inner.bottomRightCorner(m, m), whiten)) /
        (-2 * Square(covariance.amplitude)));
    sums += terms_.PullBack(basis_.anchors(), by_rho);

    return {sums, by.inner.diagonal().tail(m).sum(), by.inner.diagonal().head(size() - m).sum()};
  }

 private:
  Index size() const { return basis_.size(); }
  auto Block(Index first, Index count) const {
    return psi_.block(first, 0, count, size()).template cast<T>();
  }

  Basis basis_;
  Features x_;
  Job& job_;
  BasisTerms<T> terms_;
  MatrixOf<Stored> psi_;
  Vector missed_;
};

}  // namespace

std::unique_ptr<SparseProcess> SparseProcess::Of(Basis basis, Features x, Job& job) {
  if (basis.arithmetic() == Arithmetic::kSingle) {
    return std::make_unique<SparseProcessIn<float>>(std::move(basis), x, job);
  }
  // It is the whitening and the sums that need double precision. Once whitened, Psi bears rounding.
  if (x.rows() * basis.size() > kMostEntriesInDouble)
    return std::make_unique<SparseProcessIn<double, float>>(std::move(basis), x, job);
  return std::make_unique<SparseProcessIn<double>>(std::move(basis), x, job);
}

}  // namespace gpserve
