#include "core/models/latent_gp/latent_grid.h"

#include <algorithm>

#include "core/distribution/grid.h"
#include "core/kernel/spectrum.h"
#include "core/math/linear_algebra.h"

namespace gpserve {
namespace {

constexpr Index kMostShapes = 32;

}  // namespace

LatentGrid LatentGrid::Of(Base base, double location, double scale, Index cells) {
  const auto count = static_cast<double>(cells);
  const Vector u = Vector::LinSpaced(cells, 0.5, count - 0.5) / count;
  const Eigen::RowVectorXd quantiles =
      u.unaryExpr([&](double level) { return BaseQuantile(base, level); });

  Matrix shapes(std::min(cells, kMostShapes), cells);
  shapes.bottomRows(shapes.rows() - 1) = Cosines(u, shapes.rows() - 1).cast<double>();
  shapes.row(0).setOnes();
  shapes.row(1) = quantiles;  // in place of the slowest cosine, which it resembles
  shapes = InverseCholesky(shapes * shapes.transpose() / count) * shapes;
  return {(location + (scale * quantiles.array())).cast<float>(), shapes.cast<float>()};
}

}  // namespace gpserve
