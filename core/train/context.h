#pragma once

#include <algorithm>
#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/api/options.h"
#include "core/api/summary.h"
#include "core/math/job.h"
#include "core/math/matrix.h"
#include "core/math/random.h"

namespace gpserve {

// Encoded rows in random order, so that the first few are a fair sample.
struct TrainingSet {
  FloatMatrix x;
  Vector weights;
  std::vector<size_t> column_of_feature;

  Index rows() const { return x.rows(); }
  Index dimensions() const { return x.cols(); }
  Features First(Index count) const { return x.topRows(std::min(count, rows())); }

  // The weighted mean of a value for each of the first rows.
  double Mean(const Vector& values) const {
    return weights.head(values.size()).dot(values) / weights.head(values.size()).sum();
  }
};

// The rows whose basis is kept in memory. Any further ones only refine the posterior mean.
inline constexpr Index kHeadRows = 50'000;
inline constexpr Index kDefaultAnchors = 2048;
// The rows in each of the neighbourhoods in which the centre of a density is learned.
inline constexpr Index kNeighbours = 256;

struct FitContext {
  const FitOptions& options;  // with each automatic choice of method filled in
  Job& job;
  Random& random;

  Index most_anchors() const {
    return options.anchors > 0 ? static_cast<Index>(options.anchors) : kDefaultAnchors;
  }
};

// What the fit of a model, or of one part of it, has to say for itself.
struct Report {
  Vector relevance;  // of each feature, summing to about twice the nats that they account for
  Vector held_out;   // the log score of each of the first rows, when it is left out
  double log_evidence = 0;
  Index anchors = 0;
  std::map<std::string, double> hyperparameters = {};
  std::optional<McmcSummary> mcmc = {};
  std::optional<double> kept_share = {};
  std::vector<std::string> warnings = {};

  // Adds one member of a mixture to the held-out scores, which start empty.
  void MixInScores(const Vector& scores, double weight);

  // Takes in the relevance, anchors and hyperparameters of a part with this much say.
  void Include(const Report& part, const std::string& prefix, double weight);
};

}  // namespace gpserve
