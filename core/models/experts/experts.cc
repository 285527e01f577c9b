#include "core/models/experts/experts.h"

#include <algorithm>
#include <array>

#include "core/models/logistic_gp/logistic_gp.h"

namespace gpserve {
namespace {

constexpr int kDeepest = 8;
// Over a longer step in u, the density of the target would be far from linear.
constexpr double kLongestStep = 0.25;
constexpr double kFarthest = 50;

bool HasAWall(Interval walls) { return std::isfinite(walls.low) || std::isfinite(walls.high); }

struct Unfolded {
  double y;
  double slope;  // of y in u
};

Unfolded Unfold(double u, Interval walls) {
  if (std::isinf(walls.high)) return {walls.low + std::exp(u), std::exp(u)};
  if (std::isinf(walls.low)) return {walls.high - std::exp(-u), std::exp(-u)};
  const double share = 1 / (1 + std::exp(std::abs(u)));  // of the way from the nearer wall
  const double distance = share * walls.width();
  return {u < 0 ? walls.low + distance : walls.high - distance, distance * (1 - share)};
}

Curve BetweenWalls(const Curve& of_u, Interval walls, Interval reach) {
  std::vector<double> places = {reach.low};
  const auto step_to = [&](double u) {
    const double from = places.back();
    const auto steps = static_cast<int>(std::ceil((u - from) / kLongestStep));
    for (int k = 1; k <= steps; ++k)
      places.push_back(std::lerp(from, u, static_cast<double>(k) / steps));
  };
  for (const double knot : of_u.knots()) step_to(std::clamp(knot, reach.low, reach.high));
  step_to(reach.high);

  std::vector<double> knots;
  std::vector<double> heights;
  // What lies beyond the reach is spread evenly out to the wall.
  const auto add_end = [&](double wall, double u, double mass) {
    const double y = Unfold(u, walls).y;
    if (std::isinf(wall) || y == wall) return;
    const double height = mass / std::abs(y - wall);
    knots.insert(knots.end(), {std::min(wall, y), std::max(wall, y)});
    heights.insert(heights.end(), {height, height});
  };
  const auto add_zero = [&](double wall, double outward) {
    if (std::isinf(wall)) return;
    knots.insert(knots.end(), {std::min(wall, wall + outward), std::max(wall, wall + outward)});
    heights.insert(heights.end(), {0, 0});
  };
  add_zero(walls.low, -1);
  add_end(walls.low, reach.low, of_u.Cdf(reach.low));
  for (const double u : places) {
    const auto [y, slope] = Unfold(u, walls);
    knots.push_back(y);
    heights.push_back(std::exp(of_u.LogDensity(u)) / slope);
  }
  add_end(walls.high, reach.high, 1 - of_u.Cdf(reach.high));
  add_zero(walls.high, 1);
  return {std::move(knots), std::move(heights), /*tails=*/true};
}

}  // namespace

Record Experts::Expert::Save() const {
  Record record = RecordOf("estimator", estimator, "centre", centre, "scale", scale, "reach",
                           std::array{reach.low, reach.high});
  if (std::isfinite(walls.low)) Put(record, "lower_wall", walls.low);
  if (std::isfinite(walls.high)) Put(record, "upper_wall", walls.high);
  return record;
}

std::shared_ptr<const CurveEstimator> Experts::Load(RecordReader saved, Index dimensions,
                                                    int depth) {
  if (saved.Text("law") == LogisticGpMixture::kName)
    return std::make_shared<LogisticGpMixture>(saved, dimensions);
  RecordReader::Require(saved.Text("law") == kName && depth < kDeepest, "law");
  std::vector<Expert> experts;
  for (const RecordReader& each : saved.Children("experts")) {
    const Interval walls{each.Has("lower_wall") ? each.Number("lower_wall") : -INFINITY,
                         each.Has("upper_wall") ? each.Number("upper_wall") : INFINITY};
    const Interval reach{each.Array("reach", 2).front(), each.Array("reach", 2).back()};
    RecordReader::Require(walls.low < walls.high && -kFarthest <= reach.low &&
                              reach.low <= reach.high && reach.high <= kFarthest,
                          "reach");
    experts.push_back({Load(each.Child("estimator"), dimensions, depth + 1), each.Number("centre"),
                       each.Positive("scale"), walls, reach});
  }
  std::optional<Classifier> gate;
  if (saved.Has("gate")) gate = Classifier::Load(saved.Child("gate"), dimensions);
  RecordReader::Require(std::ssize(experts) == (gate ? gate->classes() : 1), "experts");
  return std::make_shared<Experts>(std::move(gate), std::move(experts));
}

Curve Experts::Expert::Restore(const Curve& of_z, Support support) const {
  return HasAWall(walls) ? BetweenWalls(of_z.Moved(centre, scale, {}), walls, reach)
                         : of_z.Moved(centre, scale, support);
}

std::vector<Curve> Experts::Mix(
    Features x, Support support,
    absl::FunctionRef<std::vector<Curve>(const CurveEstimator&, Support)> curves_of) const {
  const Matrix shares =
      gate_ ? Matrix(gate_->LogProbabilities(InputBlock::Of(x)).array().exp().max(1e-300))
            : Matrix::Ones(x.rows(), 1);
  std::vector<Curve> mixed;
  for (Index k = 0; const Expert& expert : experts_) {
    const auto in_z = [&](Wall wall) {
      return Wall{(wall.at - expert.centre) / expert.scale, wall.hard};
    };
    const Support own =
        HasAWall(expert.walls) ? Support() : Support{in_z(support.low), in_z(support.high)};
    for (size_t i = 0; const Curve& of_z : curves_of(*expert.estimator, own)) {
      Curve curve = expert.Restore(of_z, support);
      // Draws are all of one row.
      const auto row = shares.row(std::min(static_cast<Index>(i), x.rows() - 1));
      if (k == 0) {
        mixed.push_back(std::move(curve));
      } else if (i < mixed.size()) {
        mixed[i] = Curve::Mix(mixed[i], curve, row[k] / row.head(k + 1).sum());
      }
      ++i;
    }
    ++k;
  }
  return mixed;
}

std::vector<Curve> Experts::Curves(Features x, Support support) const {
  return Mix(x, support,
             [&](const CurveEstimator& expert, Support own) { return expert.Curves(x, own); });
}

std::vector<Curve> Experts::CurveDraws(Features row, Index count, Support support) const {
  return Mix(row, support, [&](const CurveEstimator& expert, Support own) {
    return expert.CurveDraws(row, count, own);
  });
}

}  // namespace gpserve
