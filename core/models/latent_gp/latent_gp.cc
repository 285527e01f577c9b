#include "core/models/latent_gp/latent_gp.h"

#include <algorithm>

#include "core/api/failure.h"
#include "core/distribution/grid.h"
#include "core/kernel/spectrum.h"
#include "core/math/linear_algebra.h"
#include "core/math/special.h"

namespace gpserve {
namespace {

constexpr Index kMostShapes = 32;

constexpr size_t kMostMembers = 1000;
constexpr Index kMostCells = 256;

constexpr double kReach = 5;  // of a normal, in standard deviations
constexpr double kKnotsPerSd = 4;
constexpr double kMostSteps = 512;
constexpr double kFarthestKnot = 1000;
constexpr double kKnotGrowth = 1.5;

// Equally spaced knots.
struct Ruler {
  double low = 0;
  double step = 1;
  Index knots = 0;

  double operator[](Index knot) const { return low + (step * static_cast<double>(knot)); }
};

// Adds normals of one variance and of probability `mass` each, by sharing each between two knots.
void AddNormals(std::span<const float> means, double variance, double mass, const Ruler& ruler,
                Eigen::ArrayXf& heights) {
  // The sharing and the straight lines between knots each spread it by a sixth of a step squared.
  const double sd = std::sqrt(std::max((variance / Square(ruler.step)) - (1.0 / 3), 0.1));
  const auto reach = static_cast<Index>(kReach * sd);
  const auto offsets = static_cast<float>(reach + 1);
  Eigen::ArrayXf bell = Eigen::ArrayXf::LinSpaced((2 * reach) + 3, -offsets, offsets).square();
  bell = (bell / static_cast<float>(-2 * sd * sd)).exp();
  bell *= static_cast<float>(mass / ruler.step) / bell.sum();
  const Index width = bell.size() - 1;
  for (const float mean : means) {
    const double position = (mean - ruler.low) / ruler.step;
    const auto knot = static_cast<Index>(position);
    const auto along = static_cast<float>(position - static_cast<double>(knot));
    heights.segment(std::clamp<Index>(knot - reach, 0, ruler.knots - width), width) +=
        ((1 - along) * bell.tail(width)) + (along * bell.head(width));
  }
}

// The distances from the end of a ruler at which knots follow the strays' density outwards.
std::vector<double> Outskirts(double step, double distance) {
  std::vector<double> offsets{step};
  while (offsets.back() < distance) offsets.push_back(kKnotGrowth * (offsets.back() + step));
  return offsets;
}

Curve CurveOf(ConstView<float> means, const Vector& variances, Support support) {
  const double margin = kReach * std::sqrt(variances.maxCoeff());
  const double low = means.minCoeff() - margin;
  const double range = static_cast<double>(means.maxCoeff()) - means.minCoeff() + (2 * margin);
  if (!means.allFinite() || !variances.allFinite()) {
    throw Failure(absl::InternalError("the model gives no distribution for a row"));
  }
  const double step = std::max(std::sqrt(variances.minCoeff()) / kKnotsPerSd, range / kMostSteps);
  const Ruler ruler{low - (2 * step), step, static_cast<Index>(range / step) + 6};
  Eigen::ArrayXf bulk = Eigen::ArrayXf::Zero(ruler.knots);
  const double mass = (1 - kStrayShare) / static_cast<double>(means.size());
  for (Index s = 0; s < means.rows(); ++s) {
    AddNormals(SpanOf(means.row(s)), variances[s], mass, ruler, bulk);
  }

  std::vector<double> knots;
  std::vector<double> heights;
  const auto add = [&](double y, double height) {
    knots.push_back(y);
    heights.push_back(height + StrayDensity(y));
  };
  const std::vector<double> offsets = Outskirts(step, kFarthestKnot + std::abs(low));
  std::for_each(offsets.rbegin(), offsets.rend(), [&](double by) { add(ruler[0] - by, 0); });
  for (Index j = 0; j < ruler.knots; ++j) add(ruler[j], bulk[j]);
  for (const double by : offsets) add(ruler[ruler.knots - 1] + by, 0);
  return {std::move(knots), std::move(heights), /*tails=*/true, support};
}

LatentGrid ReadGrid(RecordReader saved) {
  const std::vector<float>& centres = saved.Array<float>("centres");
  const Index cells = std::ssize(centres);
  RecordReader::Require(cells > 0 && cells <= kMostCells && cells % kPadding == 0, "centres");
  return {Eigen::Map<const Eigen::RowVectorXf>(centres.data(), cells),
          ReadMatrix<float>(saved, "shapes", cells)};
}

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

LatentGp::LatentGp(RecordReader saved, Index dimensions) : grid_(ReadGrid(saved)) {
  for (const RecordReader& member : saved.Children("members")) {
    members_.push_back({Predictor::Load(member.Child("coefficients"), dimensions),
                        member.Positive("noise"), member.Number("usual_missed"),
                        member.Positive("gain")});
    const Index outputs = members_.back().coefficients->outputs();
    RecordReader::Require(outputs > 0 && outputs == grid_.shapes.rows(), "shapes");
  }
  RecordReader::Require(!members_.empty() && members_.size() <= kMostMembers, "members");
}

Record LatentGp::Save() const {
  return RecordOf("law", std::string(kName), "centres", grid_.centres, "shapes", grid_.shapes,
                  "members", members_);
}

std::vector<LatentGp::Mixture> LatentGp::Mixtures(Features x) const {
  const Index count = std::ssize(members_);
  std::vector<Mixture> mixtures(static_cast<size_t>(x.rows()),
                                {FloatMatrix(count, grid_.cells()), Vector(count)});
  FloatMatrix shifts(x.rows(), grid_.cells());
  for (Index s = 0; const auto& [coefficients, noise, usual_missed, gain] : members_) {
    const auto [values, missed] = coefficients->At(x);
    Simd<float>().Product(RowsOf(FloatMatrix(values.cast<float>())), RowsOf(grid_.shapes),
                          MutableRowsOf(shifts));
    for (Index i = 0; Mixture & mixture : mixtures) {
      mixture.means.row(s) = grid_.centres + shifts.row(i);
      mixture.variances[s] = noise + (gain * std::max(missed[i++] - usual_missed, 0.0));
    }
    ++s;
  }
  return mixtures;
}

std::vector<Curve> LatentGp::Curves(Features x, Support support) const {
  constexpr Index kBlock = 32;
  std::vector<Curve> curves;
  for (Index first = 0; first < x.rows(); first += kBlock) {
    for (const Mixture& of_row :
         Mixtures(x.middleRows(first, std::min(kBlock, x.rows() - first)))) {
      curves.push_back(CurveOf(of_row.means, of_row.variances, support));
    }
  }
  return curves;
}

std::vector<Curve> LatentGp::CurveDraws(Features row, Index count, Support support) const {
  const auto [means, variances] = std::move(Mixtures(row).front());
  count = std::min(count, means.rows());
  std::vector<Curve> curves;
  for (Index k = 0; k < count; ++k) {
    const Index s = k * means.rows() / count;
    curves.push_back(CurveOf(means.middleRows(s, 1), variances.segment(s, 1), support));
  }
  return curves;
}

}  // namespace gpserve
