#include "core/prepare/group_roles.h"

#include <algorithm>
#include <cmath>

#include "absl/container/flat_hash_set.h"
#include "core/prepare/screening.h"

namespace gpserve {
namespace {

// Whether nearly every row agrees with the one before it in its group.
template <typename Same>
bool IsOfGroups(const Structure& structure, const Same& same) {
  std::vector<Index> last(static_cast<size_t>(structure.groups), -1);
  double pairs = 0;
  double agreeing = 0;
  for (Index i = 0; const RowContext& row_context : structure.row_contexts) {
    const Index before = std::exchange(last[static_cast<size_t>(row_context.group)], i);
    pairs += before >= 0 ? 1 : 0;
    agreeing += before >= 0 && same(before, i) ? 1 : 0;
    ++i;
  }
  return agreeing > 0.8 * pairs;
}

bool HasManyValues(Features x, Index feature) {
  constexpr size_t kMany = 6;
  absl::flat_hash_set<float> values;
  for (Index i = 0; i < x.rows() && values.size() < kMany; ++i) values.insert(x(i, feature));
  return values.size() == kMany;
}

}  // namespace

void AssignGroupRoles(const Table& table, Prepared& prepared) {
  TrainingSet& set = prepared.set;
  const RowIndices& rows = prepared.rows.index;
  set.structure.roles.assign(static_cast<size_t>(set.dimensions()), Role::kPlain);
  for (Index j = 0; j < set.dimensions(); ++j) {
    const auto values = set.x.col(j).array();
    if ((values == 0 || values == kIndicatorHeight).all()) continue;
    const Column& column = **table.Find(prepared.NameOfFeature(j));
    const auto same = [&](Index a, Index b) {
      const uint32_t first = rows[static_cast<size_t>(a)];
      const uint32_t second = rows[static_cast<size_t>(b)];
      return column.is_text()
                 ? column.text[first] == column.text[second]
                 : values[a] == values[b] || column.numbers[first] == column.numbers[second];
    };
    if (!IsOfGroups(set.structure, same)) continue;
    Role& role = set.structure.roles[static_cast<size_t>(j)];
    if (HasManyValues(set.x, j)) role = Role::kOfGroup;
    const ColumnKind kind = prepared.SummaryOf(column.name).kind;
    // A text was learned apart from the groups only if they were named.
    if (kind == ColumnKind::kCategorical ||
        (kind == ColumnKind::kText && prepared.summary.options.GroupColumns().empty()))
      role = Role::kGroupEffect;
  }
}

bool GroupsMatter(const TrainingSet& set, Index classes) {
  constexpr double kEvidence = 2.5;  // in standard deviations
  constexpr double kLeastCorrelation = 0.03;
  const Matrix left =
      Unexplained(set, set.FeaturesExcept({Role::kOfGroup, Role::kGroupEffect}), classes);
  // Among independent rows, the products of two different residuals have a mean of 0.
  Matrix sums = Matrix::Zero(set.structure.groups, left.cols());
  Eigen::ArrayXd sizes = Eigen::ArrayXd::Zero(set.structure.groups);
  for (Index i = 0; const RowContext& row_context : set.structure.row_contexts) {
    sums.row(row_context.group) += left.row(i++);
    ++sizes[row_context.group];
  }
  const double pairs = (sizes * (sizes - 1)).sum();
  const double correlation =
      (sums.squaredNorm() - left.squaredNorm()) / pairs / left.rowwise().squaredNorm().mean();
  return correlation > std::max(kLeastCorrelation, kEvidence * std::sqrt(2 / pairs));
}

}  // namespace gpserve
