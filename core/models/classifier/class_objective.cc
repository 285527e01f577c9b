#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "core/math/special.h"
#include "core/models/classifier/classifier.h"

namespace gpserve {
namespace {

class ClassObjective final : public Objective {
 public:
  ClassObjective(const Classifier& classifier, Index label)
      : classifier_(classifier), label_(label), outputs_(classifier.link().functions()) {}

  std::vector<Prospect> Assess(Features x, Variance variance) const override {
    const auto [means, variances] = Pool(x, variance);
    std::vector<Prospect> prospects;
    for (Index i = 0; i < x.rows(); ++i) {
      const Vector mean = means.row(i);
      const auto [lead, spread] = Lead(mean);
      prospects.push_back({lead, std::sqrt(spread * variances[i]), Signal(mean, variances[i])});
    }
    return prospects;
  }

  Index Anchors(Features row) const override {
    return Weightiest().Explained(classifier_.selection().Select(row)).cols();
  }

  Correlation Correlate(Features x) const override {
    Matrix scatter(x.rows(), std::min(draws() * outputs_, kMostScatter));
    for (Index first = 0; first < x.rows(); first += kBlock) {
      const Index count = std::min(kBlock, x.rows() - first);
      Scatter(x.middleRows(first, count), scatter.middleRows(first, count));
    }
    return Correlation::OfPosterior(Weightiest(), classifier_.selection().Select(x), scatter);
  }

  Index functions() const override { return classifier_.classes() - 1; }

  double Value(double level) const override {
    return classifier_.link_name() == Link::kProbit ? NormalCdf(level) : 1 / (1 + std::exp(-level));
  }

  double Improvement(double mean, double sd, double best, double direction) const override {
    constexpr int kNodes = 16;
    constexpr double kReach = 4;
    const double start = std::max(direction * (best - mean) / sd, -kReach);
    const double step = (std::hypot(std::max(start, 0.0), kReach) - start) / kNodes;
    // Probabilities near 1 are compared through their complements, which keep their digits.
    const double side = best > 0 ? -1 : 1;
    const double bar = Value(side * best);
    double sum = 0;
    for (int node = 0; node < kNodes; ++node) {
      const double z = start + (step * (node + 0.5));
      sum +=
          std::exp(NormalLogPdf(z)) * std::abs(Value(side * (mean + (direction * sd * z))) - bar);
    }
    return step * sum;
  }

  double Chance(const Prospect& prospect, Interval results) const override {
    // The logistic function is close to a normal distribution function of this variance.
    const double noise = classifier_.link_name() == Link::kProbit ? 1 : 8 / std::numbers::pi;
    const double probability = Value(prospect.mean / std::sqrt(1 + (Square(prospect.sd) / noise)));
    return (results.high >= 1 ? probability : 0) + (results.low <= 0 ? 1 - probability : 0);
  }

 private:
  static constexpr Index kBlock = 256;
  static constexpr Index kMostScatter = 512;

  const Predictor& Weightiest() const {
    return *std::ranges::max_element(classifier_.members(), {}, &Classifier::Member::weight)
                ->predictor;
  }

  // A shift of all the logits alters no probability, so it is neither knowledge nor doubt.
  Vector Centred(const Vector& latent) const {
    return latent.array() - (outputs_ > 1 ? latent.mean() : 0);
  }

  Index draws() const {
    Index count = 0;
    for (const auto& member : classifier_.members()) count += member.predictor->outputs();
    return count / outputs_;
  }

  // The one Gaussian with the moments of all the draws of all the members.
  Predictor::Prediction Pool(Features x, Variance kind) const {
    Predictor::Prediction pooled{Matrix::Zero(x.rows(), outputs_), Vector::Zero(x.rows())};
    const auto free = static_cast<double>(functions());
    classifier_.ForEachLatent(
        x, kind, [&](Index i, const Vector& mean, double variance, double weight) {
          const Vector centred = Centred(mean);
          pooled.values.row(i) += weight * centred.transpose();
          pooled.variance[i] += weight * (variance + (centred.squaredNorm() / free));
        });
    pooled.variance =
        (pooled.variance - (pooled.values.rowwise().squaredNorm() / free)).cwiseMax(1e-12);
    return pooled;
  }

  // Fills each column with the deviation of one function of one draw, going through the draws
  // evenly and the functions in turn.
  void Scatter(Features x, View<double> scatter) const {
    const Matrix means = Pool(x, Variance::kExact).values;
    const Index count = draws();
    const Index columns = scatter.cols();
    const double stands_for =
        static_cast<double>(count * outputs_) / static_cast<double>(columns * functions());
    Eigen::VectorX<Index> seen = Eigen::VectorX<Index>::Zero(x.rows());
    classifier_.ForEachLatent(
        x, Variance::kExact, [&](Index i, const Vector& mean, double /*variance*/, double weight) {
          const Vector deviation = Centred(mean) - means.row(i).transpose();
          const Index draw = seen[i]++;
          for (Index k = draw * columns / count; k < (draw + 1) * columns / count; ++k) {
            scatter(i, k) = std::sqrt(weight * stands_for) * deviation[k % outputs_];
          }
        });
  }

  // The log odds of the label (or its probit), and their variance if each function's is 1.
  MeanAndVariance Lead(Vector latent) const {
    if (outputs_ == 1) return {label_ == 1 ? latent[0] : -latent[0], 1};
    const double own = std::exchange(latent[label_], -1e30);
    const double rivals = Simd<double>().Softmax(SpanOf(latent));
    return {own - rivals, 1 + latent.squaredNorm()};
  }

  // That of the Gaussian observation which would shrink the variance as much as a label is expected
  // to. So a row that is known to be a toss-up has little, and so has one whose label is certain.
  double Signal(const Vector& mean, double variance) const {
    const auto predict = [&](Index label) {
      Vector slope = mean;
      return classifier_.link().Predict(label, SpanOf(slope), variance);
    };
    auto [log_probability, curvature] = predict(0);
    // Under softmax the curvature is the same for every label.
    if (outputs_ == 1)
      curvature = std::lerp(predict(1).curvature, curvature, std::exp(log_probability));
    const double removed = std::min(variance * curvature, 0.99);
    return removed / (1 - removed);
  }

  const Classifier& classifier_;
  Index label_;
  Index outputs_;  // in one draw
};

}  // namespace

std::unique_ptr<Objective> Classifier::ObjectiveOf(Index label) const {
  return std::make_unique<ClassObjective>(*this, label);
}

}  // namespace gpserve
