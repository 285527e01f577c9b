#pragma once

#include <algorithm>
#include <numeric>
#include <vector>

#include "core/data/sample.h"
#include "core/data/structure.h"
#include "core/math/matrix.h"

namespace gpserve {

// Encoded rows in random order, so that the first few are a fair sample.
struct TrainingSet {
  FloatMatrix x;
  Vector weights;
  std::vector<size_t> column_of_feature;
  Vector targets = {};  // numbers, or the indices of classes
  Vector counts = {};   // of the independent observations in each row
  // For each feature, the length scale of any detail far finer than its range; or else 0.
  Vector fine_lengths = {};
  Structure structure = {};

  Index rows() const { return x.rows(); }
  Index dimensions() const { return x.cols(); }
  Features First(Index count) const { return x.topRows(std::min(count, rows())); }
  // The weighted mean of a value for each of the first rows.
  double Mean(const Vector& values) const {
    return weights.head(values.size()).dot(values) / weights.head(values.size()).sum();
  }

  TrainingSet WithRows(const std::vector<Index>& kept) const {
    return {x(kept, Eigen::seqN(0, dimensions())),
            weights(kept),
            column_of_feature,
            targets(kept),
            counts(kept),
            fine_lengths,
            structure.WithRows(kept)};
  }
  TrainingSet FirstRows(Index count) const {
    std::vector<Index> kept(static_cast<size_t>(std::min(count, rows())));
    std::iota(kept.begin(), kept.end(), 0);
    return WithRows(kept);
  }
  // With each row that stands for several observations dealt out into several, and shuffled.
  TrainingSet Unmerged(Random& random) const {
    constexpr double kRoom = 20'000;  // for the rows that this adds
    const double finest = std::max((counts.sum() - static_cast<double>(rows())) / kRoom, 1.0);
    const Eigen::ArrayXd parts = (1 + ((counts.array() - 1) / finest)).floor().max(1);
    std::vector<Index> dealt;
    for (Index i = 0; i < rows(); ++i) dealt.insert(dealt.end(), static_cast<size_t>(parts[i]), i);
    if (std::ssize(dealt) == rows()) return *this;
    random.Shuffle(dealt);
    TrainingSet set = WithRows(dealt);
    set.weights.array() /= parts(dealt);
    set.counts.array() /= parts(dealt);
    return set;
  }
  TrainingSet WithFeatures(const std::vector<Index>& kept) const {
    TrainingSet narrow{
        x(Eigen::seqN(0, rows()), kept), weights, {}, targets, counts, fine_lengths(kept),
        structure.WithFeatures(kept)};
    for (const Index j : kept)
      narrow.column_of_feature.push_back(column_of_feature[static_cast<size_t>(j)]);
    return narrow;
  }
  // With a last feature that belongs to no column of the table.
  TrainingSet WithOneMore(const Vector& feature) const {
    TrainingSet wide{
        FloatMatrix(rows(), dimensions() + 1), weights,  column_of_feature, targets, counts,
        Vector::Zero(dimensions() + 1),        structure};
    wide.x << x, feature.cast<float>();
    wide.column_of_feature.push_back(SIZE_MAX);
    wide.fine_lengths.head(fine_lengths.size()) = fine_lengths;
    return wide;
  }
  // The targets alone, as if the rows were independent.
  TrainingSet Bare() const {
    return {FloatMatrix(rows(), 0), weights, {}, targets, counts, {}, structure.Untied()};
  }
  // The features whose role is none of these.
  std::vector<Index> FeaturesExcept(std::initializer_list<Role> roles) const {
    std::vector<Index> features;
    for (Index j = 0; j < dimensions(); ++j) {
      if (std::ranges::count(roles, structure.OfFeature(j)) == 0) features.push_back(j);
    }
    return features;
  }
  // Takes a value for each row.
  std::vector<WeightedValue> Weighted(const Vector& values) const {
    std::vector<WeightedValue> all(static_cast<size_t>(rows()));
    for (Index i = 0; WeightedValue & each : all) each = {values[i], weights[i]}, ++i;
    return all;
  }
  std::vector<WeightedValue> WeightedTargets() const { return Weighted(targets); }
};

}  // namespace gpserve
