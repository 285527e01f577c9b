#pragma once

#include <vector>

#include "absl/functional/function_ref.h"
#include "core/time/dynamics.h"
#include "core/time/readings.h"

namespace gpserve {

// A Gaussian belief about the states at one time.
struct Belief {
  Matrix mean;  // a column for each function
  Matrix covariance;

  // The value after a passage, where the states have these loadings. Returns its variance.
  double Forecast(const Dynamics& dynamics, const Dynamics::Passage& passage,
                  const Vector& loadings, Eigen::Ref<Eigen::RowVectorXd> value) const;
};

// The Kalman filter and smoother of a timeline, which must outlive it. `noise` is the factor on the
// variance of every reading.
class Kalman {
 public:
  // Only the length and the frequencies of `shape` matter. Later dynamics must have the same.
  Kalman(const Timeline& timeline, const Dynamics& shape);

  // Returns the log evidence of the readings. Calls visit(index, belief) once each time is seen.
  double Filter(
      const Dynamics& dynamics, double noise,
      absl::FunctionRef<void(Index, const Belief&)> visit = [](Index, const Belief&) {}) const;

  struct Smoothed {
    Matrix states;  // a row for each time: each state's value in each function
    // At each time, what all the other times say of its value.
    Matrix held_out;
    Vector held_out_variance;
  };
  Smoothed Smooth(const Dynamics& dynamics, double noise) const;

 private:
  // What the readings of one time changed.
  struct Update {
    Vector gain;
    Eigen::RowVectorXd error;
    double variance = 0;  // of the error
  };
  double Run(const Dynamics& dynamics, double noise,
             absl::FunctionRef<void(Index, const Belief&, const Update&)> visit) const;

  const Timeline& timeline_;
  std::vector<Dynamics::Passage> passages_;  // to each time
  Matrix loadings_;
};

}  // namespace gpserve
