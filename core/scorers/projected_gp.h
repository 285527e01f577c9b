#pragma once

#include <memory>

#include "core/process/predictor.h"
#include "core/scorers/scorer.h"

namespace gpserve {

// The mean of a GP that sees a few linear combinations of the features.
class ProjectedGp final : public Scorer {
 public:
  static constexpr const char* kName = "projection";

  // `projection` has a row for each feature, and a column for each direction.
  ProjectedGp(const FloatMatrix& projection, std::shared_ptr<const Predictor> gp);
  ProjectedGp(RecordReader saved, Index dimensions, Index outputs);

  Matrix At(Features x) const override;
  Record Save() const override;

 private:
  Index directions_;
  FloatMatrix projection_;  // padded
  std::shared_ptr<const Predictor> gp_;
};

}  // namespace gpserve
