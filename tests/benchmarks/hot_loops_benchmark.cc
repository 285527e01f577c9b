// How near the loops that a fit spends its time in come to the machine's matrix-product rate, on
// one thread. Only the multiply-adds that the mathematics needs are counted.
#include <benchmark/benchmark.h>

#include <algorithm>
#include <cmath>

#include "core/api/blas.h"
#include "core/math/random.h"
#include "core/process/layout.h"
#include "core/process/predictor.h"
#include "core/process/sparse_process.h"

namespace gpserve {
namespace {

constexpr Index kRows = 20'000;
constexpr Index kAnchors = 1024;
constexpr Index kFeatures = 10;
constexpr double kTriangle = kAnchors * kAnchors / 2.0;

// In multiply-adds a second.
template <typename T>
double PeakRate() {
  const MatrixOf<T> a = MatrixOf<T>::Ones(kAnchors, kAnchors);
  MatrixOf<T> product(kAnchors, kAnchors);
  double fastest = INFINITY;
  for (int round = 0; round < 10; ++round) {
    const Job clock;
    product.noalias() = a * a;
    fastest = std::min(fastest, clock.Seconds());
  }
  return std::pow(kAnchors, 3) / fastest;
}

class HotLoop : public benchmark::Fixture {
 protected:
  void SetUp(benchmark::State& /*state*/) override {
    static const BlasTurn for_good;
    Random random(1);
    x_ = FloatMatrix::NullaryExpr(kRows, kFeatures,
                                  [&] { return static_cast<float>(random.Normal()); });
    process_ =
        SparseProcess::Of(Basis(covariance_, x_.topRows(kAnchors), Arithmetic::kSingle), x_, job_);
    posterior_ = process_->Given(lambda_);
  }

  template <typename T, typename Work>
  static void Time(benchmark::State& state, double multiply_adds, const Work& work) {
    const double peak = PeakRate<T>();
    const Job clock;
    for ([[maybe_unused]] auto iteration : state) benchmark::DoNotOptimize(work());
    const double rate = multiply_adds * static_cast<double>(state.iterations()) / clock.Seconds();
    state.counters["peak_gflops"] = 2e-9 * peak;
    state.counters["share_of_peak"] = rate / peak;
  }

  const Covariance covariance_{MaternKernel(2).family, 2, Vector::Constant(kFeatures, 0.3)};
  const Vector lambda_ = Vector::Ones(kRows);
  Job job_;
  FloatMatrix x_;
  std::unique_ptr<SparseProcess> process_;
  std::unique_ptr<Posterior> posterior_;
};

BENCHMARK_F(HotLoop, KernelAndWhitening)(benchmark::State& state) {
  Time<float>(state, kRows * (kTriangle + (kAnchors * kFeatures)),
              [&] { return SparseProcess::Of(process_->basis(), x_, job_); });
}

BENCHMARK_F(HotLoop, Gram)(benchmark::State& state) {
  Time<float>(state, kRows * kTriangle, [&] { return process_->Gram(lambda_); });
}

BENCHMARK_F(HotLoop, Variances)(benchmark::State& state) {
  Time<float>(state, kRows * kTriangle, [&] { return posterior_->Variances(); });
}

BENCHMARK_F(HotLoop, EvidenceGradient)(benchmark::State& state) {
  const Matrix residual = lambda_;
  const Matrix w = posterior_->Weights(residual);
  Time<float>(state, 2 * kRows * (kTriangle + (kAnchors * kFeatures)),
              [&] { return posterior_->Gradient(w, residual, 1); });
}

BENCHMARK_F(HotLoop, ExactPosterior)(benchmark::State& state) {
  constexpr Index kExactRows = 2048;
  const auto exact = ExactProcess(covariance_, Arithmetic::kDouble, x_.topRows(kExactRows), job_);
  Time<double>(state, std::pow(kExactRows, 3) / 3,
               [&] { return exact->Given(lambda_.head(kExactRows)); });
}

BENCHMARK_F(HotLoop, ServedExactVariance)(benchmark::State& state) {
  const auto predictor = Predictor::Of(posterior_->Expand(posterior_->Weights(lambda_)));
  Time<float>(state, kRows * (kTriangle + (kAnchors * kFeatures)),
              [&] { return predictor->At(x_); });
}

}  // namespace
}  // namespace gpserve
