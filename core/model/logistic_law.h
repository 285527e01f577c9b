#pragma once

#include <utility>
#include <vector>

#include "core/model/law.h"
#include "core/model/logistic_part.h"

namespace gpserve {

// A mixture of logistic GPs on different bases.
class LogisticLaw final : public CurveLaw {
 public:
  static constexpr const char* kName = "logistic";

  LogisticLaw(std::vector<LogisticPart> parts, std::vector<double> weights)
      : parts_(std::move(parts)), weights_(std::move(weights)) {}
  LogisticLaw(RecordReader saved, Index dimensions);

  Record Save() const override;

 private:
  std::vector<Curve> Curves(Features x, Support support) const override;
  std::vector<Curve> CurveDraws(Features row, Index count, Support support) const override;

  template <typename CurvesOfPart>
  std::vector<Curve> MixParts(const CurvesOfPart& curves_of) const;

  std::vector<LogisticPart> parts_;
  std::vector<double> weights_;
};

}  // namespace gpserve
