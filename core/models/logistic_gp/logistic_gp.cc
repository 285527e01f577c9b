#include "core/models/logistic_gp/logistic_gp.h"

#include <algorithm>
#include <cmath>

#include "core/math/balanced_normals.h"
#include "core/math/special.h"

namespace gpserve {
namespace {

Grid ReadGrid(RecordReader saved) {
  Grid grid{
      .z = ToVector(saved.Array("knots")), .density = {}, .tails = saved.Count("tails", 1) == 1};
  grid.density = ToVector(saved.Array("densities", static_cast<size_t>(grid.size())));
  RecordReader::Require(grid.size() > 0 && grid.size() % kPadding == 0 &&
                            std::ranges::is_sorted(SpanOf(grid.z)) && grid.density.minCoeff() > 0,
                        "knots");
  return grid;
}

ShapePosterior ReadMember(RecordReader saved, Index dimensions, Index knots) {
  ShapePosterior member{saved.Positive("weight"),
                        Predictor::Load(saved.Child("coefficients"), dimensions), 0,
                        ReadMatrix<float>(saved, "shapes", knots)};
  const Index outputs = member.coefficients->outputs();
  member.draws = static_cast<Index>(saved.Count("draws", static_cast<size_t>(outputs)));
  RecordReader::Require(member.draws > 0 && outputs % member.draws == 0 &&
                            outputs / member.draws <= member.shapes.rows(),
                        "draws");
  if (member.draws == 1) {
    member.directions = Predictor::Load(saved.Child("directions"), dimensions);
    member.explained = ReadMatrix<float>(saved, "explained", member.shapes.rows());
    RecordReader::Require(member.explained.rows() == member.directions->outputs(), "explained");
  }
  return member;
}

// A shape is learned in each row's own scales. So a far tail that rows of tiny noise have taught
// would carry a noisy row to values hundreds of times any in the table. Outside the body of a row's
// distribution, what a shape adds to the base therefore fades beyond the values that were `seen`.
// `even` is the factor that adds nothing.
void FadeBeyond(Interval seen, const Vector& z, std::span<const double> y,
                const Eigen::Ref<const Eigen::RowVectorXf>& factors, double even,
                std::span<double> heights) {
  constexpr double kBodyScales = 2;
  constexpr double kGone = 5;
  const double rate = 2 / seen.width();
  const auto fade = [&](Index j, double outward, double end) {
    const double beyond = rate * outward * (y[static_cast<size_t>(j)] - end);
    if (beyond <= 0 || outward * z[j] <= kBodyScales) return false;
    if (factors[j] > even) {
      const double kept = beyond < kGone ? std::exp(-beyond * beyond) : 0;
      heights[static_cast<size_t>(j)] *= kept + ((1 - kept) * even / factors[j]);
    }
    return true;
  };
  for (Index j = 0; j < z.size() && fade(j, -1, seen.low);) ++j;
  for (Index j = z.size() - 1; j >= 0 && fade(j, 1, seen.high);) --j;
}

// h at the knots, for each row of coefficients.
FloatMatrix AtKnots(Rows<const float> coefficients, const FloatMatrix& shapes) {
  FloatMatrix h(coefficients.count, shapes.cols());
  Simd<float>().Product(coefficients, RowsOf(shapes.topRows(coefficients.width)), MutableRowsOf(h));
  return h;
}

}  // namespace

Span AllowedSpan(const Grid& grid, const OutputWarp& warp, const Placement& placement,
                 Support support) {
  const double low = warp.Standard(support.low.at, placement);
  const double high = warp.Standard(support.high.at, placement);
  // Beyond the outermost knot, a wall cuts no hat.
  return {low <= grid.z[0] ? -1.0F : static_cast<float>(grid.Position(low)),
          static_cast<float>(high >= grid.z[grid.size() - 1] ? static_cast<double>(grid.size())
                                                             : grid.Position(high))};
}

LogisticGp::LogisticGp(BaseDensity base, Grid grid, std::vector<ShapePosterior> members,
                       std::optional<MeanShrinkage> shrinkage)
    : base_(std::move(base)),
      grid_(std::move(grid)),
      masses_(grid_.Masses().cast<float>()),
      members_(std::move(members)),
      shrinkage_(shrinkage) {}

LogisticGp::LogisticGp(RecordReader saved, Index dimensions)
    : LogisticGp(BaseDensity::Load(saved.Child("base"), dimensions), ReadGrid(saved), {},
                 MeanShrinkage::Of(saved)) {
  for (const RecordReader& member : saved.Children("tilts")) {
    members_.push_back(ReadMember(member, base_.Widened(dimensions), grid_.size()));
  }
  RecordReader::Require(!members_.empty(), "tilts");
}

Record LogisticGp::Save() const {
  return RecordOf("base", base_, "knots", grid_.z, "densities", grid_.density, "tails", grid_.tails,
                  "tilts", members_, "shrinkage", shrinkage_);
}

Eigen::RowVectorXf LogisticGp::AllowedMasses(const Placement& placement, Support support) const {
  if (std::isinf(support.low.at) && std::isinf(support.high.at)) return masses_;
  const Span allowed = AllowedSpan(grid_, base_.warp, placement, support);
  return Eigen::RowVectorXf::NullaryExpr(masses_.size(), [&](Index j) {
    return masses_[j] * static_cast<float>(HatShare(j, allowed));
  });
}

Curve LogisticGp::Place(const Eigen::Ref<const Eigen::RowVectorXf>& factors,
                        const Placement& placement, Support support) const {
  std::vector<double> knots(static_cast<size_t>(grid_.size()));
  std::vector<double> heights(knots.size());
  std::ranges::transform(SpanOf(factors), SpanOf(grid_.density), heights.begin(),
                         std::multiplies());
  base_.warp.Restore(SpanOf(grid_.z), placement, knots, heights);
  if (base_.seen) FadeBeyond(*base_.seen, grid_.z, knots, factors, factors.dot(masses_), heights);
  Curve curve(std::move(knots), std::move(heights), grid_.tails, support);
  if (shrinkage_) shrinkage_->Apply(curve);
  return curve;
}

Curve LogisticGp::CurveOf(std::span<float> h, const Placement& placement, Support support) const {
  Simd<float>().Softmax(h);
  return Place(Eigen::RowVectorXf::Map(h.data(), std::ssize(h)), placement, support);
}

std::vector<Curve> LogisticGp::Curves(const SelectedRows& rows, Support support) const {
  const std::vector<Placement> placements = base_.Place(rows, support, Variance::kEstimated);
  std::vector<FloatMatrix> coefficients;
  coefficients.reserve(members_.size());
  for (const ShapePosterior& member : members_) {
    coefficients.emplace_back(
        member.coefficients->At(rows.For(*member.coefficients)).values.cast<float>());
  }
  std::vector<Curve> curves;
  curves.reserve(placements.size());
  if (members_.size() == 1 && members_.front().draws == 1) {
    FloatMatrix h = AtKnots(RowsOf(coefficients.front()), members_.front().shapes);
    for (Index i = 0; const Placement& placement : placements) {
      curves.push_back(CurveOf(SpanOf(h.row(i++)), placement, support));
    }
    return curves;
  }

  // Each draw is normalised before they are averaged.
  for (Index i = 0; const Placement& placement : placements) {
    const Eigen::RowVectorXf masses = AllowedMasses(placement, support);
    Eigen::RowVectorXf sum = Eigen::RowVectorXf::Zero(grid_.size());
    for (size_t k = 0; const ShapePosterior& member : members_) {
      const Index width = coefficients[k].cols() / member.draws;
      FloatMatrix h =
          AtKnots({&coefficients[k++](i, 0), member.draws, width, width}, member.shapes);
      const auto weight = static_cast<float>(member.weight / static_cast<double>(member.draws));
      for (Index s = 0; s < member.draws; ++s) {
        Simd<float>().Softmax(SpanOf(h.row(s)));
        sum += (weight / std::max(h.row(s).dot(masses), 1e-30F)) * h.row(s);
      }
    }
    curves.push_back(Place(sum, placement, support));
    ++i;
  }
  return curves;
}

FloatMatrix LogisticGp::DrawCoefficients(const ShapePosterior& member, Features row, Index first,
                                         Index count) const {
  const auto [values, variance] = member.coefficients->At(row);
  const Eigen::RowVectorXf stored = values.cast<float>();
  const Index width = stored.size() / member.draws;
  FloatMatrix drawn = FloatMatrix::Zero(count, member.shapes.rows());
  for (Index s = 0; s < count; ++s) {
    drawn.row(s).head(width) = stored.segment(s * member.draws / count * width, width);
  }

  Eigen::RowVectorXf open =
      Eigen::RowVectorXf::Constant(drawn.cols(), static_cast<float>(variance[0]));
  if (member.directions) {
    open.setConstant(
        static_cast<float>(member.directions->covariance().PriorVariance(SpanOf(row))));
    open -= member.directions->At(row).values.row(0).cwiseAbs2().cast<float>() * member.explained;
  }
  const Eigen::RowVectorXf sds = open.cwiseMax(0).cwiseSqrt();
  for (Index s = 0; s < count; ++s) {
    const std::span<const float> normals =
        BalancedNormals(first + s).subspan(1);  // the first moves the base
    const Index varied = std::min(sds.size(), std::ssize(normals));
    drawn.row(s).head(varied) +=
        sds.head(varied).cwiseProduct(Eigen::RowVectorXf::Map(normals.data(), varied));
  }
  return drawn;
}

std::vector<Curve> LogisticGp::Draws(const SelectedRows& row, Index count, Support support) const {
  const Placement placement = base_.Place(row, support, Variance::kEstimated).front();
  const double noise_scale = std::sqrt(
      std::max(Square(placement.scale) - Square(placement.mean_sd), Square(placement.scale / 100)));
  double total = 0;
  for (const ShapePosterior& member : members_) total += member.weight;

  std::vector<Curve> curves;
  curves.reserve(static_cast<size_t>(count));
  double passed = 0;
  for (const ShapePosterior& member : members_) {
    passed += member.weight;
    const Index until = std::lround(passed / total * static_cast<double>(count));
    const Index own = std::clamp<Index>(until, 0, count) - std::ssize(curves);
    if (own <= 0) continue;
    FloatMatrix h = AtKnots(
        RowsOf(DrawCoefficients(member, row.For(*member.coefficients), std::ssize(curves), own)),
        member.shapes);
    for (Index s = 0; s < own; ++s) {
      const double mean =
          placement.mean + (placement.mean_sd * BalancedNormals(std::ssize(curves)).front());
      curves.push_back(CurveOf(SpanOf(h.row(s)), {mean, noise_scale}, support));
    }
  }
  return curves;
}

}  // namespace gpserve
