#include "core/blend/projected_gp.h"

#include <utility>

#include "core/data/record_matrix.h"

namespace gpserve {

ProjectedGp::ProjectedGp(const FloatMatrix& projection, std::shared_ptr<const Predictor> gp)
    : directions_(projection.cols()),
      projection_(PaddedCopy<float>(projection)),
      gp_(std::move(gp)) {}

ProjectedGp::ProjectedGp(RecordReader saved, Index dimensions, Index outputs)
    : directions_(static_cast<Index>(saved.Count("directions", static_cast<size_t>(dimensions)))),
      projection_(PaddedCopy<float>(ReadMatrix<float>(saved, "projection", directions_))),
      gp_(Predictor::Load(saved.Child("gp"), directions_)) {
  RecordReader::Require(directions_ > 0 && projection_.rows() == dimensions, "projection");
  RecordReader::Require(gp_->outputs() == outputs, "weights");
}

Matrix ProjectedGp::At(Features x) const {
  FloatMatrix projected(x.rows(), projection_.cols());
  Simd<float>().Product(RowsOf(x), RowsOf(projection_), MutableRowsOf(projected));
  return gp_->At(projected.leftCols(directions_)).values;
}

Record ProjectedGp::Save() const {
  return RecordOf("directions", directions_, "projection",
                  FloatMatrix(projection_.leftCols(directions_)), "gp", gp_);
}

}  // namespace gpserve
