#include "core/data/training_set.h"

#include "absl/container/flat_hash_map.h"

namespace gpserve {

Matrix SumOverClusters(const Clusters& clusters, Matrix values) {
  if (clusters.empty()) return values;
  absl::flat_hash_map<Index, Index> first_rows;
  std::vector<Index> first_of_row;
  for (Index i = 0; i < values.rows(); ++i) {
    const Index cluster = clusters[static_cast<size_t>(i)];
    first_of_row.push_back(cluster == kAlone ? i
                                             : first_rows.try_emplace(cluster, i).first->second);
    if (first_of_row.back() != i) values.row(first_of_row.back()) += values.row(i);
  }
  return values(first_of_row, Eigen::seqN(0, values.cols()));
}

TrainingSet TrainingSet::WithPieces(const std::vector<Piece>& pieces) const {
  std::vector<Index> kept(pieces.size());
  std::ranges::transform(pieces, kept.begin(), &Piece::row);
  TrainingSet set = WithRows(kept);
  for (Index i = 0; const Piece& piece : pieces) {
    set.weights[i] *= piece.share;
    set.counts[i++] *= piece.share;
  }
  return set;
}

}  // namespace gpserve
