#pragma once

#include <memory>
#include <span>

#include "core/likelihood/likelihood.h"

namespace gpserve {

// Turns latent values into class probabilities. Everything is averaged over f ~ N(mean, variance
// I), so a variance of 0 gives the likelihood itself.
class ClassLink {
 public:
  static std::shared_ptr<const ClassLink> Of(Link link, Index classes);
  virtual ~ClassLink() = default;

  // The number of latent functions: one for two classes, else one for each.
  virtual Index functions() const = 0;

  // A variance v flattens the link by about sqrt(1 + flattening v).
  virtual double flattening() const = 0;

  virtual void LogProbabilities(std::span<const double> mean, double variance,
                                std::span<double> out) const = 0;

  struct Predictive {
    double log_probability = 0;
    double curvature = 0;  // minus the second derivative, averaged over the functions
  };
  // Describes log E p(label | f), and replaces `mean` by the gradient in it.
  virtual Predictive Predict(Index label, std::span<double> mean, double variance) const = 0;

  // Turns log odds, or a logit for each class, into the means that give the same probabilities at
  // these variances.
  virtual Matrix MeansOf(const Matrix& logits, const Vector& variances) const {
    return (1 + (flattening() * variances.array())).sqrt().matrix().asDiagonal() * logits;
  }

  // The mean at which a prior with this variance predicts the class frequencies.
  virtual Vector PriorMean(const Vector& frequencies, double variance) const = 0;
};

// Labelled rows under a link. Far from them, it predicts the class frequencies.
// Each row may have an offset, which is added to its first latent value.
class ClassLikelihood final : public Likelihood {
 public:
  ClassLikelihood(Link link, Eigen::VectorXi labels, Vector weights, Vector frequencies,
                  Vector offsets = {})
      : link_(ClassLink::Of(link, frequencies.size())),
        labels_(std::move(labels)),
        weights_(std::move(weights)),
        frequencies_(std::move(frequencies)),
        offsets_(std::move(offsets)) {}

  const Vector& weights() const override { return weights_; }
  Derivatives At(Index first, Marginals f) const override;
  Index functions() const override { return link_->functions(); }
  Index free_functions() const override { return frequencies_.size() - 1; }
  double flattening() const override { return link_->flattening(); }
  Outputs OutputsAt(const Hyperparameters& hyper) const override;

  Vector PriorMean(double variance) const { return link_->PriorMean(frequencies_, variance); }
  const Vector& frequencies() const { return frequencies_; }
  const ClassLink& link() const { return *link_; }

 private:
  std::shared_ptr<const ClassLink> link_;
  Eigen::VectorXi labels_;
  Vector weights_;
  Vector frequencies_;
  Vector offsets_;
};

}  // namespace gpserve
