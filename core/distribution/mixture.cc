#include "core/distribution/mixture.h"

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "absl/status/status.h"
#include "core/api/failure.h"

namespace gpserve {

void DistributionMixture::AddToRest(Curve curve, double weight) {
  weight = std::max(weight, DBL_MIN);
  shares_.back() += weight;
  rest_ = rest_ ? Curve::Mix(*rest_, curve, weight / shares_.back()) : std::move(curve);
}

void DistributionMixture::Add(const Distribution& part, double weight) {
  const TargetShape& own = part.shape();
  const Curve* curve = part.rest().curve();
  if (curve == nullptr) throw Failure(absl::InternalError("a regression cannot be mixed"));
  const bool same_units = own.centre == shape_->centre && own.scale == shape_->scale;
  AddToRest(same_units ? *curve
                       : curve->Moved(shape_->Standardise(own.centre), own.scale / shape_->scale,
                                      shape_->support()),
            own.masses.empty() ? weight : weight * part.Mass(own.masses.size()));
  for (size_t k = 0; const double value : own.masses) Add(value, weight * part.Mass(k++));
}

void DistributionMixture::Add(double y, double weight) {
  if (const std::ptrdiff_t mass = shape_->MassAt(y); mass >= 0) {
    shares_[static_cast<size_t>(mass)] += weight;
    return;
  }
  const Interval cell =
      shape_->lattice.step > 0
          ? shape_->lattice.Cell(y)
          : Interval{std::max(y - (shape_->CellWidth() / 2), shape_->bounds.low),
                     std::min(y + (shape_->CellWidth() / 2), shape_->bounds.high)};
  const double low = shape_->Standardise(cell.low);
  const double high =
      std::max(shape_->Standardise(cell.high), std::nextafter(low, INFINITY) + DBL_EPSILON);
  AddToRest({{low, low, high, high}, {0, 1, 1, 0}, /*tails=*/false}, weight);
}

void DistributionMixture::Visit(absl::FunctionRef<void(const Distribution&)> visit) && {
  if (shape_->masses.empty()) shares_.clear();
  for (double& share : shares_) share = std::log(std::clamp(share, DBL_MIN, 1.0));
  visit(Distribution(*shape_, *shape_->Rounded(*std::move(rest_)), shares_));
}

}  // namespace gpserve
