#include "core/models/classifier/classifier.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/data/sample.h"
#include "core/math/special.h"
#include "core/models/classifier/monotone_classifier.h"

namespace gpserve {

constexpr Index kBandSamples = 400;

Classifier::Classifier(Link link, Vector frequencies, std::vector<Member> members)
    : link_name_(link),
      link_(ClassLink::Of(link, frequencies.size())),
      frequencies_(std::move(frequencies)),
      members_(std::move(members)) {}

Classifier Classifier::Load(RecordReader saved, Index dimensions) {
  const Vector frequencies = ToVector(saved.Array("frequencies"));
  RecordReader::Require(frequencies.size() >= 2 && frequencies.minCoeff() > 0, "frequencies");
  Classifier loaded(saved.Choice("link", Link::kSoftmax), frequencies, {});
  RecordReader::Require(loaded.link_name_ == Link::kSoftmax || loaded.classes() == 2, "link");
  loaded.unproven_ = saved.Has("unproven") && saved.Count("unproven", 1) == 1;
  const Index functions = loaded.link_->functions();
  const SelectedFeatures& selection = loaded.selection_ =
      SelectedFeatures::Of(saved, dimensions, functions);
  for (const RecordReader& each : saved.Children("members")) {
    const Member& member = loaded.members_.emplace_back(
        each.Positive("weight"),
        Predictor::Load(each.Child("predictor"), selection.CountOf(dimensions)),
        ToVector(each.Array("prior_mean", static_cast<size_t>(functions))),
        each.Positive("temperature"), Pool::Of(each));
    const Index outputs = member.predictor->outputs();
    RecordReader::Require(outputs > 0 && outputs % functions == 0, "weights");
    RecordReader::Require(!member.pool || (!selection.blend.empty() && outputs == functions),
                          "pool");
  }
  if (!loaded.members_.empty()) RequireWholeWeight(loaded.members_);
  if (saved.Has("structural")) {
    const RecordReader own = saved.Child("structural");
    loaded.Use({StructuralModel::Load(own.Child("model"), dimensions, functions),
                own.Positive("temperature")});
  }
  loaded.extrapolation = Extrapolation::Load(saved, dimensions);
  loaded.forecast = ForecastCorrection::Load(saved, functions);
  if (saved.Has("monotone"))
    loaded.monotone =
        std::make_shared<MonotoneClassifier>(saved.Child("monotone"), dimensions, loaded.classes());
  return loaded;
}

Record Classifier::Save() const {
  return RecordOf("link", link_name_, "frequencies", frequencies_, "members", members_, "unproven",
                  unproven_, "guide", selection_, "structural", structural_, "extrapolation",
                  extrapolation.empty() ? nullptr : &extrapolation, "forecast",
                  forecast.empty() ? nullptr : &forecast, "monotone", monotone);
}

double Classifier::Sharpening(double temperature, double variance, double prior_variance) {
  return std::lerp(1.0, temperature, std::max(1 - (variance / prior_variance), 0.0));
}

void Classifier::ForEachLatent(Features x, Variance kind, LatentVisitor visit) const {
  const FloatMatrix selected = selection_.Select(x);
  for (const auto& [weight, predictor, prior_mean, temperature, pool] : members_) {
    auto [values, variance] = predictor->At(selected, kind);
    const Index functions = prior_mean.size();
    const Index draws = values.cols() / functions;
    values += prior_mean.transpose().replicate(x.rows(), draws);
    if (pool)
      pool->Join(link_->MeansOf(selection_.blend.At(x), variance), selection_.blend.InRange(x),
                 values, variance);
    const double prior_variance = Square(predictor->covariance().amplitude);
    Vector mean(functions);
    for (Index i = 0; i < x.rows(); ++i) {
      const double sharpening = Sharpening(temperature, variance[i], prior_variance);
      for (Index draw = 0; draw < draws; ++draw) {
        mean = values.row(i).segment(draw * functions, functions).transpose() * sharpening;
        visit(i, mean, variance[i], weight / static_cast<double>(draws));
      }
    }
  }
}

void Classifier::ForEachServedLatent(const InputBlock& block, Variance kind,
                                     LatentVisitor visit) const {
  if (!structural_) return ForEachLatent(block.x, kind, visit);
  const auto [mean, variance] = structural_->model.At(block.x, block.row_contexts);
  for (Index i = 0; i < mean.rows(); ++i)
    visit(i, structural_->temperature * mean.row(i), variance[i], 1);
}

Vector Classifier::Scores(const InputBlock& block, const Vector& labels) const {
  const Matrix all = LogProbabilities(block);
  return Vector::NullaryExpr(labels.size(),
                             [&](Index i) { return all(i, static_cast<Index>(labels[i])); });
}

Matrix Classifier::LogProbabilitiesAsFitted(const InputBlock& block) const {
  const auto rows = static_cast<Index>(block.rows());
  if ((members_.empty() || unproven_) && !structural_)
    return frequencies_.array().log().transpose().replicate(rows, 1);

  std::vector<size_t> row_of(static_cast<size_t>(block.x.rows()));
  for (size_t row = 0; row < block.rows(); ++row) {
    std::fill_n(row_of.begin() + block.start(row), block.count(row), row);
  }
  Matrix total = Matrix::Constant(rows, classes(), -INFINITY);
  Vector one(classes());
  const auto add = [&](Index i, const Vector& mean, double variance, double weight) {
    const size_t row = row_of[static_cast<size_t>(i)];
    const double log_weight = std::log(weight / static_cast<double>(block.count(row)));
    link_->LogProbabilities(SpanOf(mean), variance, SpanOf(one));
    auto sums = total.row(static_cast<Index>(row));
    for (Index c = 0; c < classes(); ++c) sums[c] = LogAdd(sums[c], log_weight + one[c]);
  };
  ForEachServedLatent(block, Variance::kEstimated, add);
  return total.cwiseMin(0);  // rounding can take a sum just past 1
}

// With two classes the link is monotone, so it takes the ends of the latent interval to the band's.
Matrix Classifier::BandOfOneGaussian(const InputBlock& row, double mass) const {
  Matrix band(2, 2);
  const auto ends = [&](Index /*row*/, const Vector& mean, double variance, double /*weight*/) {
    const double reach = std::sqrt(variance) * NormalQuantile((1 + mass) / 2);
    for (const Index side : {0, 1}) {
      const double f = mean[0] + (side == 0 ? -reach : reach);
      link_->LogProbabilities({&f, 1}, 0, SpanOf(band.row(side)));
    }
  };
  ForEachServedLatent(row, Variance::kExact, ends);
  std::swap(band(0, 0), band(1, 0));  // the first class falls as f rises
  return band.unaryExpr([](double log_probability) { return std::exp(log_probability); });
}

Matrix Classifier::BandAsFitted(const InputBlock& row, double mass) const {
  const bool structural = structural_ != nullptr;
  if (members_.empty() && !structural) return frequencies_.transpose().replicate(2, 1);
  const bool one_gaussian =
      structural ? classes() == 2
                 : members_.size() == 1 && members_.front().predictor->outputs() == 1;
  if (one_gaussian && row.x.rows() == 1) return BandOfOneGaussian(row, mass);
  std::vector<std::vector<WeightedValue>> samples(static_cast<size_t>(classes()));
  Random random(0);  // the same noise for each row, so that bands vary smoothly
  Vector f;
  Vector log_probabilities(classes());
  const auto add = [&](Index /*row*/, const Vector& mean, double variance, double weight) {
    const double count = std::ceil(kBandSamples * weight / static_cast<double>(row.x.rows()));
    for (int s = 0; s < count; ++s) {
      // One function is stratified, which makes a two-class band all but exact.
      f = mean.size() == 1 ? Vector::Constant(1, NormalQuantile((s + random.Uniform()) / count))
                           : Vector(mean.unaryExpr([&](double) { return random.Normal(); }));
      f = mean + (std::sqrt(variance) * f);
      link_->LogProbabilities(SpanOf(f), 0, SpanOf(log_probabilities));
      for (Index c = 0; std::vector<WeightedValue> & of_class : samples) {
        const double log_probability = log_probabilities[c++];
        of_class.push_back({std::isnan(log_probability) ? 0 : log_probability, weight / count});
      }
    }
  };
  ForEachServedLatent(row, Variance::kExact, add);
  Matrix band(2, classes());
  for (Index c = 0; std::vector<WeightedValue> & of_class : samples) {
    const Sample sample(std::move(of_class));
    band(0, c) = std::exp(sample.Quantile((1 - mass) / 2));
    band(1, c++) = std::exp(sample.Quantile((1 + mass) / 2));
  }
  return band;
}

}  // namespace gpserve
