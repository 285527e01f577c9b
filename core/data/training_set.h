#pragma once

#include <algorithm>
#include <numeric>
#include <vector>

#include "core/data/sample.h"
#include "core/data/structure.h"
#include "core/math/matrix.h"

namespace gpserve {

// For each row, the number of the cluster of rows that are not independent of it, or kAlone. It is
// empty if all are alone.
using Clusters = std::vector<Index>;
inline constexpr Index kAlone = -1;

// Replaces each of the first rows' values by their sum over its cluster.
Matrix SumOverClusters(const Clusters& clusters, Matrix values);

// A part of a row, and the fold in which it is held out.
struct Piece {
  Index row = 0;
  int fold = 0;
  double share = 1;  // of the row's observations
};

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
  Clusters clusters = {};  // of copies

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
            structure.WithRows(kept),
            Chosen(clusters, kept)};
  }
  TrainingSet FirstRows(Index count) const {
    std::vector<Index> kept(static_cast<size_t>(std::min(count, rows())));
    std::iota(kept.begin(), kept.end(), 0);
    return WithRows(kept);
  }
  TrainingSet WithPieces(const std::vector<Piece>& pieces) const;

  TrainingSet WithFeatures(const std::vector<Index>& kept) const {
    TrainingSet narrow{
        x(Eigen::seqN(0, rows()), kept), weights, {}, targets, counts, fine_lengths(kept),
        structure.WithFeatures(kept),    clusters};
    for (const Index j : kept)
      narrow.column_of_feature.push_back(column_of_feature[static_cast<size_t>(j)]);
    return narrow;
  }
  // With a last feature that belongs to no column of the table.
  TrainingSet WithOneMore(const Vector& feature) const {
    TrainingSet wide{
        FloatMatrix(rows(), dimensions() + 1), weights,   column_of_feature, targets, counts,
        Vector::Zero(dimensions() + 1),        structure, clusters};
    wide.x << x, feature.cast<float>();
    wide.column_of_feature.push_back(SIZE_MAX);
    wide.fine_lengths.head(fine_lengths.size()) = fine_lengths;
    return wide;
  }
  // The targets alone, as if the rows were independent.
  TrainingSet Bare() const {
    return {FloatMatrix(rows(), 0), weights, {}, targets, counts, {}, structure.Untied(), clusters};
  }
  // With 0 for each feature that has one of these roles.
  TrainingSet Hiding(std::initializer_list<Role> roles) const {
    TrainingSet blind = *this;
    for (Index j = 0; j < dimensions(); ++j) {
      if (std::ranges::count(roles, structure.OfFeature(j)) > 0) blind.x.col(j).setZero();
    }
    return blind;
  }

  // The features whose role is none of these.
  std::vector<Index> FeaturesExcept(std::initializer_list<Role> roles) const {
    std::vector<Index> features;
    for (Index j = 0; j < dimensions(); ++j) {
      if (std::ranges::count(roles, structure.OfFeature(j)) == 0) features.push_back(j);
    }
    return features;
  }
  bool HasOnlyTime() const { return FeaturesExcept({Role::kTrend, Role::kCycle}).empty(); }
  // One member of each row's context.
  template <typename T>
  Vector OfContexts(T RowContext::* member) const {
    return Vector::NullaryExpr(
        rows(), [&](Index i) { return static_cast<double>(structure.OfRow(i).*member); });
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
