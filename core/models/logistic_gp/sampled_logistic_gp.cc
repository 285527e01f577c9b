#include "core/models/logistic_gp/sampled_logistic_gp.h"

#include <cmath>
#include <utility>

#include "core/likelihood/logistic_density.h"

namespace gpserve {
namespace {

using Slot = Hyperparameters::Slot;

SamplingProblem ProblemOf(const TiltGuide& guide, Kernel kernel) {
  const Index frequencies = guide.coupling.rows();
  const auto outputs = [=](const Hyperparameters& hyper) {
    Spectrum spectrum(kernel, hyper[Slot::kFrequency], frequencies);
    return Outputs{Vector::Zero(frequencies), Vector::Zero(frequencies), std::move(spectrum.sd),
                   std::move(spectrum.slope)};
  };
  const Eigensystem coupling = Decompose(guide.coupling);
  return {.x = guide.process.x(),
          .anchors = guide.process.basis().anchors(),
          .mode = guide.mode,
          .likelihood = guide.likelihood,
          .outputs = outputs,
          .lambda = guide.lambda,
          .nu = guide.nu,
          .root = coupling.values.cwiseSqrt().asDiagonal() * coupling.vectors};
}

}  // namespace

SampledLogisticGp::SampledLogisticGp(const TiltGuide& guide, Index draws, FitContext context)
    : kernel_(context.options.kernel),
      frequencies_(guide.coupling.rows()),
      anchors_(guide.process.basis().anchors()),
      samples_(RunChains(ProblemOf(guide, kernel_), draws, context.random, context.job)) {}

Vector SampledLogisticGp::SpectrumAt(const Hyperparameters& hyper) const {
  return Spectrum(kernel_, hyper[Slot::kFrequency], frequencies_).sd;
}

std::vector<Tilt> SampledLogisticGp::Tilts(const FloatMatrix& cosines) const {
  std::vector<Tilt> tilts;
  for (const Visit& visit : samples_.visits) {
    const Basis basis(visit.hyper.covariance(), anchors_, Arithmetic::kSingle);
    const Matrix weights = visit.SideBySide(Matrix::Identity(frequencies_, frequencies_));
    tilts.push_back({.weight = 1 / static_cast<double>(samples_.visits.size()),
                     .coefficients = Predictor::Of(
                         basis.Expand(weights, Matrix::Identity(basis.size(), basis.size()))),
                     .draws = std::ssize(visit.draws),
                     .shapes = SpectrumAt(visit.hyper).cast<float>().asDiagonal() * cosines});
  }
  return tilts;
}

std::vector<Matrix> SampledLogisticGp::PlainDraws() const {
  std::vector<Matrix> draws;
  for (const Visit& visit : samples_.visits) {
    const Vector factors = std::exp(visit.hyper[Slot::kTrendScale] - mean()[Slot::kTrendScale]) *
                           SpectrumAt(visit.hyper).cwiseQuotient(SpectrumAt(mean()));
    for (const Matrix& draw : visit.draws) draws.emplace_back(draw * factors.asDiagonal());
  }
  Random random(0);
  for (size_t i = draws.size(); i > 1; --i) draws[i - 1].swap(draws[random.Below(i)]);
  return draws;
}

}  // namespace gpserve
