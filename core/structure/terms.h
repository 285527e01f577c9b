#pragma once

#include <cstdint>
#include <vector>

#include "core/data/training_set.h"

namespace gpserve {

// A few functions of the features, whose weights share one prior variance.
struct Term {
  // A curve is a Matern GP of one feature, written in cosines. A product is of two features.
  enum class Kind : uint8_t { kConstant, kLine, kCurve, kProduct };

  Kind kind = Kind::kConstant;
  Index feature = 0;
  Index partner = 0;  // of a product
  Index width = 1;
  double variance = 1;

  Record Save() const {
    return RecordOf("kind", kind, "feature", feature, "partner", partner, "width", width,
                    "variance", variance);
  }
};

// An additive GP in weight space: the sum of some terms.
class Terms {
 public:
  // A constant; a line and a curve for each of the features; and products of the first few. The
  // most promising features come first, since they may not all have room.
  Terms(const TrainingSet& set, const std::vector<Index>& features, bool lines_only = false);
  Terms(RecordReader saved, Index dimensions);
  Record Save() const {
    return RecordOf("terms", terms_, "low", low_, "centre", centre_, "high", high_);
  }

  std::vector<Term>& all() { return terms_; }
  const std::vector<Term>& all() const { return terms_; }
  Index width() const;
  // Forgets all but the first so many features, which are all that its terms may still use.
  void KeepFeatures(Index count) {
    for (Vector* each : {&low_, &centre_, &high_}) each->conservativeResize(count);
  }

  // Each function at each row.
  Matrix At(Features x) const;
  // A feature less its mean. A line goes on for one range beyond the training rows.
  double Line(Features x, Index row, Index feature) const;
  // Beyond the training rows the curves are flat, and this variance stands for what they may do.
  double VarianceBeyond(Features x, Index row) const;

 private:
  std::vector<Term> terms_;
  Vector low_;
  Vector centre_;
  Vector high_;
};

}  // namespace gpserve
