#include "core/structure/terms.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/math/special.h"

namespace gpserve {
namespace {

using Kind = Term::Kind;

constexpr Index kMostLines = 200;
constexpr Index kMostCurves = 20;
constexpr Index kCosines = 120;  // of all the curves
constexpr Index kMostCosines = 16;
constexpr size_t kMostMultiplied = 10;
constexpr double kMargin = 0.1;  // of a range, so that a curve need not be flat at its ends

Index DistinctValues(Features x, Index feature) {
  Eigen::VectorXf values = x.col(feature);
  std::ranges::sort(values);
  return std::unique(values.begin(), values.end()) - values.begin();
}

}  // namespace

Terms::Terms(const TrainingSet& set, const std::vector<Index>& features, bool lines_only)
    : terms_{{.variance = 25}},
      low_(set.x.colwise().minCoeff().cast<double>()),
      centre_(set.First(5000).cast<double>().colwise().mean()),
      high_(set.x.colwise().maxCoeff().cast<double>()) {
  std::vector<Term> curves;
  std::vector<Index> multiplied;
  const double variance = 1 / std::max(static_cast<double>(features.size()), 10.0);
  for (const Index j : features) {
    if (high_[j] == low_[j] || std::ssize(terms_) > kMostLines) continue;
    terms_.push_back({.kind = Kind::kLine, .feature = j, .variance = variance});
    if (lines_only) continue;
    if (const Index values = DistinctValues(set.First(2000), j);
        values > 2 && std::ssize(curves) < kMostCurves)
      curves.push_back({.kind = Kind::kCurve, .feature = j, .width = values, .variance = variance});
    if (multiplied.size() < kMostMultiplied) multiplied.push_back(j);
  }
  for (Term curve : curves) {
    curve.width = std::min({curve.width, kCosines / std::ssize(curves), kMostCosines});
    terms_.push_back(curve);
  }
  const auto column_of = [&](Index j) { return set.column_of_feature[static_cast<size_t>(j)]; };
  for (const Index j : multiplied) {
    for (const Index k : multiplied) {
      if (j < k && column_of(j) != column_of(k)) terms_.push_back({Kind::kProduct, j, k, 1, 0.003});
    }
  }
}

Terms::Terms(RecordReader saved, Index dimensions)
    : low_(ToVector(saved.Array("low", static_cast<size_t>(dimensions)))),
      centre_(ToVector(saved.Array("centre", static_cast<size_t>(dimensions)))),
      high_(ToVector(saved.Array("high", static_cast<size_t>(dimensions)))) {
  RecordReader::Require((low_.array() <= high_.array()).all(), "high");
  for (const RecordReader& each : saved.Children("terms")) {
    const auto read = [&](const char* name, Index most) {
      return static_cast<Index>(each.Count(name, static_cast<size_t>(most)));
    };
    const Term term{each.Choice("kind", Kind::kProduct), read("feature", dimensions),
                    read("partner", dimensions), read("width", kMostCosines),
                    each.Positive("variance")};
    RecordReader::Require(
        term.kind == Kind::kConstant || (std::max(term.feature, term.partner) < dimensions &&
                                         low_[term.feature] < high_[term.feature]),
        "feature");
    RecordReader::Require(term.width == 1 || term.kind == Kind::kCurve, "width");
    terms_.push_back(term);
  }
}

Index Terms::width() const {
  Index width = 0;
  for (const Term& term : terms_) width += term.width;
  return width;
}

double Terms::Line(Features x, Index row, Index feature) const {
  const double range = high_[feature] - low_[feature];
  return std::clamp<double>(x(row, feature), low_[feature] - range, high_[feature] + range) -
         centre_[feature];
}

Matrix Terms::At(Features x) const {
  Matrix values(x.rows(), width());
  for (Index i = 0; i < x.rows(); ++i) {
    const auto held = [&](Index j) { return std::clamp<double>(x(i, j), low_[j], high_[j]); };
    for (Index k = 0; const auto& [kind, j, partner, width, variance] : terms_) {
      if (kind != Kind::kCurve) {
        values(i, k++) = kind == Kind::kConstant ? 1
                         : kind == Kind::kLine
                             ? Line(x, i, j)
                             : (held(j) - centre_[j]) * (held(partner) - centre_[partner]);
        continue;
      }
      const double along =
          (((held(j) - low_[j]) / (high_[j] - low_[j])) + kMargin) / (1 + (2 * kMargin));
      const double first = std::cos(std::numbers::pi * along);
      double before = 1;
      double cosine = first;
      for (Index order = 1; order <= width; ++order) {
        values(i, k++) = cosine / (1 + Square(static_cast<double>(order) / 2));
        before = std::exchange(cosine, (2 * first * cosine) - before);
      }
    }
  }
  return values;
}

double Terms::VarianceBeyond(Features x, Index row) const {
  double variance = 0;
  for (const Term& term : terms_) {
    if (term.kind == Kind::kConstant || term.kind == Kind::kProduct) continue;
    const Index j = term.feature;
    const double beyond =
        std::max({low_[j] - x(row, j), x(row, j) - high_[j], 0.0}) / (high_[j] - low_[j]);
    variance +=
        term.variance * Square(std::min(term.kind == Kind::kCurve ? 2 * beyond : beyond, 2.0));
  }
  return variance;
}

}  // namespace gpserve
