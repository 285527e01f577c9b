#include <algorithm>
#include <span>

#include "core/api/failure.h"
#include "core/process/layout.h"

namespace gpserve {
namespace {

constexpr int kPowerSteps = 6;

// Cuts across the first principal axis.
void Split(const FloatMatrix& points, std::span<Index> rows, Index parts, Neighbourhoods& out) {
  if (parts == 1) {
    out.emplace_back(rows.begin(), rows.end());
    return;
  }
  FloatMatrix centred = points(rows, Eigen::indexing::all);
  centred.rowwise() -= centred.colwise().mean().eval();
  Index widest = 0;
  centred.colwise().squaredNorm().maxCoeff(&widest);
  Eigen::VectorXf along = centred.col(widest);
  for (int step = 0; step < kPowerSteps; ++step) {
    along = centred * Eigen::VectorXf(centred.transpose() * along).normalized();
  }
  std::vector<std::pair<float, Index>> order;
  for (Index i = 0; const Index row : rows) order.emplace_back(along[i++], row);
  std::ranges::sort(order);
  std::ranges::transform(order, rows.begin(), [](const auto& pair) { return pair.second; });

  const auto cut = static_cast<size_t>(std::ssize(rows) * (parts / 2) / parts);
  Split(points, rows.first(cut), parts / 2, out);
  Split(points, rows.subspan(cut), parts - (parts / 2), out);
}

class Local final : public DenseProcess {
 public:
  Local(const Covariance& covariance, Features x, const Neighbourhoods& neighbourhoods, Job& job)
      : DenseProcess(x),
        neighbourhoods_(neighbourhoods),
        job_(job),
        points_(neighbourhoods.size()),
        parts_(neighbourhoods.size()) {
    ForEach([&](size_t k) {
      points_[k] = x(neighbourhoods[k], Eigen::indexing::all);
      parts_[k] = ExactProcess(covariance, Arithmetic::kDouble, points_[k], job);
    });
  }

  const Covariance& covariance() const override { return parts_.front()->covariance(); }

  Matrix Times(const Matrix& w) const override {
    return Assemble(w.cols(), [&](size_t k) { return parts_[k]->Times(Part(w, k)); });
  }

  std::unique_ptr<Posterior> Given(const Vector& lambda) const override {
    return std::make_unique<Conditioned>(*this, lambda);
  }

 private:
  class Conditioned final : public Posterior {
   public:
    Conditioned(const Local& process, const Vector& lambda)
        : process_(process), parts_(process.parts_.size()) {
      process.ForEach([&](size_t k) {
        parts_[k] = process.parts_[k]->Given(lambda(process.neighbourhoods_[k]));
      });
    }

    Matrix Weights(const Matrix& nu) const override {
      return process_.Assemble(nu.cols(),
                               [&](size_t k) { return parts_[k]->Weights(process_.Part(nu, k)); });
    }

    Vector Variances() const override {
      return process_.Assemble(1, [&](size_t k) { return parts_[k]->Variances(); });
    }

    double LogDeterminant() const override { return Total(&Posterior::LogDeterminant); }
    double DegreesOfFreedom() const override { return Total(&Posterior::DegreesOfFreedom); }

    CovarianceGradient Gradient(const Matrix& w, const Matrix& residual,
                                Index free) const override {
      std::vector<CovarianceGradient> gradients(parts_.size());
      process_.ForEach([&](size_t k) {
        gradients[k] = parts_[k]->Gradient(process_.Part(w, k), process_.Part(residual, k), free);
      });
      CovarianceGradient sum = gradients.front();
      for (const auto& [correlation, amplitude, trend_scale] : std::span(gradients).subspan(1)) {
        sum.correlation += correlation;
        sum.amplitude += amplitude;
        sum.trend_scale += trend_scale;
      }
      return sum;
    }

    Expansion Expand(const Matrix& /*w*/) const override {
      throw Failure(absl::InternalError("neighbourhoods say nothing of new rows"));
    }

   private:
    double Total(double (Posterior::*of)() const) const {
      double sum = 0;
      for (const auto& part : parts_) sum += ((*part).*of)();
      return sum;
    }

    const Local& process_;
    std::vector<std::unique_ptr<Posterior>> parts_;
  };

  void ForEach(absl::FunctionRef<void(size_t)> task) const {
    job_.For(std::ssize(parts_), [&](Index k) { task(static_cast<size_t>(k)); });
  }

  Matrix Part(const Matrix& all, size_t k) const {
    return all(neighbourhoods_[k], Eigen::indexing::all);
  }

  Matrix Assemble(Index columns, absl::FunctionRef<Matrix(size_t)> part) const {
    Matrix all(rows(), columns);
    ForEach([&](size_t k) { all(neighbourhoods_[k], Eigen::indexing::all) = part(k); });
    return all;
  }

  const Neighbourhoods& neighbourhoods_;
  Job& job_;
  std::vector<FloatMatrix> points_;
  std::vector<std::unique_ptr<Process>> parts_;
};

}  // namespace

Neighbourhoods SplitIntoNeighbourhoods(Features x, const Vector& inverse_lengths, Index size) {
  std::vector<Index> rows = Iota(x.rows());
  Neighbourhoods neighbourhoods;
  Split(x * inverse_lengths.cast<float>().asDiagonal(), rows, (x.rows() + size - 1) / size,
        neighbourhoods);
  return neighbourhoods;
}

std::unique_ptr<Process> LocalProcess(const Covariance& covariance, Features x,
                                      const Neighbourhoods& neighbourhoods, Job& job) {
  return std::make_unique<Local>(covariance, x, neighbourhoods, job);
}

}  // namespace gpserve
