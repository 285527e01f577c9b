#include <algorithm>
#include <cmath>

#include "core/prepare/preparation.h"

namespace gpserve {
namespace {

void MarkNewGroups(const Structure& train, Structure& test) {
  std::vector<bool> known(static_cast<size_t>(train.groups));
  for (const RowContext& row : train.row_contexts) {
    if (row.group >= 0) known[static_cast<size_t>(row.group)] = true;
  }
  for (RowContext& row : test.row_contexts) {
    if (row.group >= 0 && !known[static_cast<size_t>(row.group)]) row.group = RowContext::kNewGroup;
  }
}

}  // namespace

void Prepared::Unmerge(Random& random) {
  // For the rows that this adds. The cost of a fit follows the table, and not its counts.
  const double room = std::clamp(10 * static_cast<double>(rows.used), 2000.0, 20'000.0);
  const double finest = std::max((set.counts.array() - 1).max(0).sum() / room, 1.0);
  std::vector<Piece> pieces;
  for (Index i = 0; i < set.rows(); ++i) {
    const double parts = std::max(std::floor(1 + ((set.counts[i] - 1) / finest)), 1.0);
    pieces.insert(pieces.end(), static_cast<size_t>(parts), {i, 0, 1 / parts});
  }
  if (std::ssize(pieces) == set.rows()) return;
  random.Shuffle(pieces);
  set = set.WithPieces(pieces);
  origins = std::move(pieces);
}

std::pair<TrainingSet, TrainingSet> Prepared::Split(const FoldPlan& plan, int fold,
                                                    Job& job) const {
  const std::vector<Piece> learned = plan.Train(fold);
  const std::vector<Piece> scored = plan.Test(fold);
  TrainingSet train = set.WithPieces(learned);
  TrainingSet test = set.WithPieces(scored);

  MarkNewGroups(train.structure, test.structure);
  if (!effects && token_ridges.empty()) return {std::move(train), std::move(test)};

  const auto origin_of = [&](const Piece& piece) {
    return origins[static_cast<size_t>(piece.row)];
  };
  Vector shares = Vector::Zero(std::ssize(rows.index));
  for (const Piece& piece : learned)
    shares[origin_of(piece).row] += piece.share * origin_of(piece).share;
  const auto features_of = [&](const std::string& column, bool categorical) {
    std::vector<Index> features;
    for (Index j = 0; const size_t own : set.column_of_feature) {
      if (encoder.name_of_column(own) == column && encoder.is_categorical(own) == categorical)
        features.push_back(j);
      ++j;
    }
    return features;
  };
  const auto write = [&](const FloatMatrix& of_row, const std::vector<Index>& features,
                         const std::vector<Piece>& pieces, TrainingSet& part) {
    for (Index i = 0; i < part.rows(); ++i) {
      const Index row = origin_of(pieces[static_cast<size_t>(i)]).row;
      if (row < of_row.rows()) part.x(i, features) = of_row.row(row);
    }
  };
  for (const auto& [column, ridge] : token_ridges) {
    const std::vector<Index> features = features_of(column, /*categorical=*/false);
    const FloatMatrix of_row = ridge.Solve(shares, job).features;
    write(of_row, features, learned, train);
    write(of_row, features, scored, test);
  }
  if (!effects) return {std::move(train), std::move(test)};
  const std::vector<Effects> all = effects->Estimate(shares, job);
  for (size_t c = 0; c < columns_with_effects.size(); ++c) {
    const std::vector<Index> features = features_of(columns_with_effects[c], /*categorical=*/true);
    const auto& [levels, of_level, of_row] = all[c];
    const auto last = Eigen::seqN(features.back() + 1 - of_row.cols(), of_row.cols());
    for (Index i = 0; const Piece& piece : learned)
      train.x(i++, last) = of_row.row(origin_of(piece).row);
    for (Index i = 0; const Piece& piece : scored) {
      test.x(i, last) = of_level.row(levels->of_row[static_cast<size_t>(origin_of(piece).row)]);
      if (test.x.row(i)(last).hasNaN()) test.x(i, features).setConstant(NAN);
      ++i;
    }
  }
  return {std::move(train), std::move(test)};
}

}  // namespace gpserve
