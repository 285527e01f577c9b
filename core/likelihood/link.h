#pragma once

#include <memory>
#include <span>
#include <vector>

#include "core/api/options.h"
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

  struct Tilted {
    double log_probability = 0;
    double curvature = 0;  // minus the second derivative, averaged over the functions
  };
  // Describes log E p(label | f), and replaces `mean` by the gradient in it.
  virtual Tilted Tilt(Index label, std::span<double> mean, double variance) const = 0;

  // The mean at which a prior with this variance predicts the class frequencies.
  virtual Vector PriorMean(const Vector& frequencies, double variance) const = 0;
};

// Labelled rows under a link.
struct LabelledRows {
  std::shared_ptr<const ClassLink> link;
  Eigen::VectorXi labels;
  Vector weights;
  Vector frequencies;
};

class ClassLikelihood final : public Likelihood {
 public:
  // `variance` is that of the part of the function which the basis weights leave open.
  ClassLikelihood(const LabelledRows& rows, Vector prior_mean, double variance = 0)
      : rows_(rows), prior_mean_(std::move(prior_mean)), variance_(variance) {}

  double Differentiate(Index first, View<float> f) const override;

 private:
  const LabelledRows& rows_;
  Vector prior_mean_;
  double variance_;
};

}  // namespace gpserve
