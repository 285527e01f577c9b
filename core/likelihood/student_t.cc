#include "core/likelihood/student_t.h"

#include "core/distribution/grid.h"
#include "core/math/special.h"

namespace gpserve {

StudentErrors::StudentErrors(const Vector& squares, const Vector& variances, const Vector& weights)
    : ratios(squares.cwiseQuotient(variances)) {
  for (int round = 0; round < 15; ++round) {
    const Eigen::ArrayXd trust = weights.array() / (kStudentDegrees + (ratios / factor));
    // One made-up row with a ratio of 1 keeps a perfect fit from claiming no error at all.
    factor = ((trust * ratios).sum() + (1 / (kStudentDegrees + 1))) /
             (trust.sum() + (1 / (kStudentDegrees + 1)));
  }
  ratios /= factor;
  const Eigen::ArrayXd misfit = (kStudentDegrees + 1) * (ratios / kStudentDegrees).log1p();
  scores = StudentLogPdf(0, kStudentDegrees) - (((factor * variances.array()).log() + misfit) / 2);
}

double NoiseLikelihood::Information() { return kStudentDegrees / ((2 * kStudentDegrees) + 6); }

Derivatives NoiseLikelihood::At(Index first, Marginals f) const {
  constexpr double kDegrees = kStudentDegrees;
  const Index n = f.mean.rows();
  const Eigen::ArrayXd noise = noise_ * Eigen::Map<Eigen::ArrayXd>(f.mean.data(), n).exp();
  const Eigen::ArrayXd total = noise + known_.segment(first, n).array();
  const Eigen::ArrayXd share = noise / total;
  const Eigen::ArrayXd ratio = squares_.segment(first, n).array() / total;
  // Where the noise is a small share of the error, its information is floored to keep steps short.
  return {-(total.log() + ((kDegrees + 1) * (ratio / (kDegrees - 2)).log1p())) / 2,
          share * (((kDegrees + 1) * ratio / (kDegrees - 2 + ratio)) - 1) / 2,
          Information() * share.max(0.3).square()};
}

}  // namespace gpserve
