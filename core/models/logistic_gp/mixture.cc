#include "core/models/logistic_gp/mixture.h"

#include <algorithm>

namespace gpserve {

LogisticGpMixture::LogisticGpMixture(RecordReader saved, Index dimensions) {
  for (const RecordReader& part : saved.Children("parts")) parts_.emplace_back(part, dimensions);
  weights_ = saved.Array("weights", parts_.size());
  RecordReader::Require(!parts_.empty() && std::ranges::min(weights_) > 0, "parts");
}

Record LogisticGpMixture::Save() const {
  Record record;
  record.texts["law"] = {kName};
  for (const LogisticGp& part : parts_) AddChild(record, "parts", part.Save());
  record.doubles["weights"] = weights_;
  return record;
}

template <typename CurvesOfPart>
std::vector<Curve> LogisticGpMixture::MixParts(const CurvesOfPart& curves_of) const {
  std::vector<Curve> mixed = curves_of(parts_.front());
  double total = weights_.front();
  for (size_t k = 1; k < parts_.size(); ++k) {
    total += weights_[k];
    const std::vector<Curve> more = curves_of(parts_[k]);
    for (size_t i = 0; i < std::min(mixed.size(), more.size()); ++i) {
      mixed[i] = Curve::Mix(mixed[i], more[i], weights_[k] / total);
    }
  }
  return mixed;
}

std::vector<Curve> LogisticGpMixture::Curves(Features x, Support support) const {
  return MixParts([&](const LogisticGp& part) { return part.Curves(x, support); });
}

std::vector<Curve> LogisticGpMixture::CurveDraws(Features row, Index count, Support support) const {
  return MixParts([&](const LogisticGp& part) { return part.Draws(row, count, support); });
}

}  // namespace gpserve
