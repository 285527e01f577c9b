#pragma once

#include <memory>

#include "core/data/record_reader.h"
#include "core/process/predictor.h"

namespace gpserve {

// The mean of a GP that sees a few linear combinations of the features. It gives each row what
// Boost's trees do: a centre, the log odds, or a logit for each class.
class ProjectedGp {
 public:
  // `projection` has a row for each feature, and a column for each direction.
  ProjectedGp(const FloatMatrix& projection, std::shared_ptr<const Predictor> gp);
  ProjectedGp(RecordReader saved, Index dimensions, Index outputs);
  Record Save() const;

  Matrix At(Features x) const;

 private:
  Index directions_;
  FloatMatrix projection_;  // padded
  std::shared_ptr<const Predictor> gp_;
};

}  // namespace gpserve
