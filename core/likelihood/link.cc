#include "core/likelihood/link.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/math/special.h"

namespace gpserve {
namespace {

struct Probit {
  double log_weight = 0;
  double noise = 1;  // the variance of what is added to f before taking its sign
};

// The logistic distribution is a normal whose scale is twice a Kolmogorov variable. So the logistic
// link is a mixture of probits, and its average over a Gaussian has a closed form.
std::vector<Probit> LogisticMixture() {
  constexpr int kNodes = 20;
  constexpr double kLowest = 0.28;
  constexpr double kHighest = 4.5;
  std::vector<Probit> mixture;
  std::vector<double> log_weights;
  for (int node = 0; node < kNodes; ++node) {
    const double k = kLowest * std::pow(kHighest / kLowest, node / (kNodes - 1.0));
    double density = 0;
    for (int j = 1; j < 40; ++j)
      density += (j % 2 == 1 ? j : -j) * j * std::exp(-2 * Square(j * k));
    log_weights.push_back(std::log(density * k * k));
    mixture.push_back({log_weights.back(), Square(2 * k)});
  }
  for (Probit& probit : mixture) probit.log_weight -= LogSumExp(log_weights);
  return mixture;
}

class BinaryLink : public ClassLink {
 public:
  BinaryLink(std::vector<Probit> mixture, double flattening)
      : mixture_(std::move(mixture)), flattening_(flattening) {}

  Index functions() const override { return 1; }
  double flattening() const override { return flattening_; }

  void LogProbabilities(std::span<const double> mean, double variance,
                        std::span<double> out) const override {
    const size_t unlikely = mean[0] > 0 ? 0 : 1;
    out[unlikely] = LogProbability(-std::abs(mean[0]), variance);
    out[1 - unlikely] = std::log1p(-std::exp(out[unlikely]));
  }

  Predictive Predict(Index label, std::span<double> mean, double variance) const override {
    const double sign = label == 1 ? 1 : -1;
    const double margin = sign * mean[0];
    const double log_probability = LogProbability(margin, variance);
    double slope = 0;
    double bend = 0;
    for (const auto& [log_weight, noise] : mixture_) {
      const double scale = 1 / std::sqrt(noise + variance);
      const double part =
          scale * std::exp(log_weight + NormalLogPdf(margin * scale) - log_probability);
      slope += part;
      bend += part * margin * scale * scale;
    }
    mean[0] = sign * slope;
    return {log_probability, std::max((slope * slope) + bend, 0.0)};
  }

  Vector PriorMean(const Vector& frequencies, double variance) const override {
    // Newton's method on the rarer class, whose log probability is concave in the mean.
    const Index rare = frequencies[1] < frequencies[0] ? 1 : 0;
    double mean = 0;
    for (int step = 0; step < 50; ++step) {
      double slope = mean;
      const double gap =
          std::log(frequencies[rare]) - Predict(rare, {&slope, 1}, variance).log_probability;
      mean += gap / slope;
      if (std::abs(gap) < 1e-12) break;
    }
    return Vector::Constant(1, mean);
  }

 private:
  double LogProbability(double margin, double variance) const {
    double sum = -INFINITY;
    for (const auto& [log_weight, noise] : mixture_) {
      sum = LogAdd(sum, log_weight + NormalLogCdf(margin / std::sqrt(noise + variance)));
    }
    return sum;
  }

  std::vector<Probit> mixture_;
  double flattening_;
};

class ProbitLink final : public BinaryLink {
 public:
  ProbitLink() : BinaryLink(std::vector<Probit>(1), 1) {}

  Matrix MeansOf(const Matrix& logits, const Vector& variances) const override {
    const auto probit = [](double logit) {
      return std::copysign(NormalQuantile(1 / (1 + std::exp(std::min(std::abs(logit), 500.0)))),
                           logit);
    };
    return BinaryLink::MeansOf(logits.unaryExpr(probit), variances);
  }
};

// Without any variance the logistic link needs no mixture, and that is all that MCMC asks of it.
class LogisticLink final : public BinaryLink {
 public:
  LogisticLink() : BinaryLink(LogisticMixture(), std::numbers::pi / 8) {}

  Predictive Predict(Index label, std::span<double> mean, double variance) const override {
    if (variance > 0) return BinaryLink::Predict(label, mean, variance);
    const double sign = label == 1 ? 1 : -1;
    const double log_probability = -LogAdd(0, -sign * mean[0]);
    const double miss = -std::expm1(log_probability);
    mean[0] = sign * miss;
    return {log_probability, miss * (1 - miss)};
  }
};

// softmax(mean / sqrt(1 + variance / 2)) stands for the average of softmax(f).
class SoftmaxLink final : public ClassLink {
 public:
  explicit SoftmaxLink(Index classes) : classes_(classes) {}

  Index functions() const override { return classes_; }
  double flattening() const override { return 0.5; }

  void LogProbabilities(std::span<const double> mean, double variance,
                        std::span<double> out) const override {
    const double sharpness = Sharpness(variance);
    std::ranges::transform(mean, out.begin(), [&](double f) { return f * sharpness; });
    const double log_total = Simd<double>().Softmax(out);
    std::ranges::transform(mean, out.begin(),
                           [&](double f) { return (f * sharpness) - log_total; });
  }

  Predictive Predict(Index label, std::span<double> mean, double variance) const override {
    const double sharpness = Sharpness(variance);
    Eigen::Map<Vector> p(mean.data(), classes_);
    p *= sharpness;
    const double logit = p[label];
    const double log_probability = logit - Simd<double>().Softmax(mean);
    const double curvature = std::max(1 - p.squaredNorm(), 0.0) / static_cast<double>(classes_ - 1);
    p[label] -= 1;
    p *= -sharpness;
    return {log_probability, curvature * Square(sharpness)};
  }

  Vector PriorMean(const Vector& frequencies, double variance) const override {
    return frequencies.array().log() / Sharpness(variance);
  }

 private:
  double Sharpness(double variance) const { return 1 / std::sqrt(1 + (flattening() * variance)); }

  Index classes_;
};

}  // namespace

std::shared_ptr<const ClassLink> ClassLink::Of(Link link, Index classes) {
  if (link == Link::kSoftmax) return std::make_shared<SoftmaxLink>(classes);
  if (link == Link::kProbit) return std::make_shared<ProbitLink>();
  return std::make_shared<LogisticLink>();
}

Derivatives ClassLikelihood::At(Index first, Marginals f) const {
  if (offsets_.size() > 0) f.mean.col(0) += offsets_.segment(first, f.mean.rows());
  const Index count = f.variance.size();
  Derivatives at{Vector(count), std::move(f.mean), Vector(count)};
  for (Index i = 0; i < count; ++i) {
    const auto [value, curvature] =
        link_->Predict(labels_[first + i], SpanOf(at.gradient.row(i)), f.variance[i]);
    at.value[i] = value;
    at.curvature[i] = curvature;
  }
  return at;
}

// The prior mean grows with the amplitude, to keep predicting the class frequencies.
Outputs ClassLikelihood::OutputsAt(const Hyperparameters& hyper) const {
  const double variance = Square(hyper.covariance().amplitude);
  const double flat = flattening() * variance;
  Outputs outputs = Likelihood::OutputsAt(hyper);
  outputs.offset = PriorMean(variance);
  outputs.offset_slope = outputs.offset * flat / (1 + flat);
  return outputs;
}

}  // namespace gpserve
