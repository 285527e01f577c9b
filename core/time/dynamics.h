#pragma once

#include <array>
#include <vector>

#include "core/data/record_reader.h"
#include "core/math/matrix.h"

namespace gpserve {

// A GP of time in state-space form, so that it costs time in proportion to its length. It is the
// sum of a level that wanders, a slope that wanders, gusts of slope that die away, three swings
// that return to 0 at different speeds, and the harmonics of some cycles, whose sizes drift.
//
// Time is counted in steps, each the usual gap between readings.
struct Dynamics {
  // The first states. After them come a cosine's and a sine's for each harmonic.
  enum State : uint8_t { kLevel, kSlope, kGust, kSwings };
  static constexpr Index kSwingCount = 3;
  static constexpr Index kHarmonics = kSwings + kSwingCount;
  using Block = Eigen::Matrix<double, kHarmonics, kHarmonics>;

  // What so many steps do to the first states, whatever the variances.
  struct Passage {
    double steps = 0;
    double gust_kept = 1;
    double gust_travel = 0;  // how far a gust of 1 carries the level
    std::array<double, kSwingCount> swings_kept = {};

    // state = T state
    template <typename M>
    void Carry(M&& state) const {
      state.row(kLevel) += (steps * state.row(kSlope)) + (gust_travel * state.row(kGust));
      Fade(state);
    }
    // weights = T^T weights
    template <typename M>
    void CarryBack(M&& weights) const {
      Fade(weights);
      weights.row(kSlope) += steps * weights.row(kLevel);
      weights.row(kGust) += gust_travel * weights.row(kLevel);
    }

   private:
    template <typename M>
    void Fade(M& state) const {
      state.row(kGust) *= gust_kept;
      for (Index k = kSwings; const double kept : swings_kept) state.row(k++) *= kept;
    }
  };

  static Dynamics Load(RecordReader saved);
  Record Save() const {
    return RecordOf("length", length, "frequencies", frequencies, "start", start, "drift", drift);
  }

  Index states() const { return start.size(); }
  Passage PassageOf(double steps) const;
  // The weights of the states in the value at this time.
  Vector Loadings(double time) const;
  // Adds the variance that a passage brings to a covariance of the states.
  void AddNoise(const Passage& passage, Matrix& covariance) const;
  // That variance times some columns.
  Matrix NoiseTimes(const Passage& passage, const Matrix& columns) const;

  double length = 1;                     // from the first reading to the last
  std::vector<double> frequencies = {};  // of the harmonics, in cycles a step
  // The variance of each state at the start. Gusts and swings keep theirs.
  Vector start = {};
  // What a step adds to the variance of each other state.
  Vector drift = {};

 private:
  Block FirstNoise(const Passage& passage) const;
};

}  // namespace gpserve
