#include "core/joint/chain.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/str_join.h"
#include "core/api/failure.h"
#include "core/data/errors.h"
#include "core/math/special.h"
#include "core/reading/reading.h"

namespace gpserve {

std::vector<Column> ChainLink::ColumnsOf(const Vector& values, const Vector& residuals) const {
  const Categories* classes = alone->classes();
  if (classes == nullptr)
    return {{target, {values.begin(), values.end()}},
            {residual(), {residuals.begin(), residuals.end()}}};
  Column labels{.name = target, .verbatim = true};
  for (const double code : values)
    labels.text.push_back(code >= 0 ? classes->labels()[static_cast<size_t>(code)] : "");
  return {std::move(labels)};
}

double ResidualOf(const Univariate& distribution, double y) {
  constexpr double kRarest = 1e-5;
  if (std::isnan(y)) return y;
  return NormalQuantile(std::clamp(distribution.CdfAround(y).middle(), kRarest, 1 - kRarest));
}

Table WithColumns(Table rows, std::vector<Column> more) {
  const size_t count = rows.rows();
  std::vector<Column> columns = std::move(rows).TakeColumns();
  std::erase_if(columns, [&](const Column& column) {
    return std::ranges::count(more, column.name, &Column::name) > 0;
  });
  std::ranges::move(more, std::back_inserter(columns));
  absl::StatusOr<Table> table = Table::Create(std::move(columns), count);
  if (!table.ok()) throw Failure(table.status());
  return *std::move(table);
}

std::vector<std::string> TargetsOf(const Chain& chain) {
  std::vector<std::string> names;
  for (const ChainLink& link : chain) names.push_back(link.target);
  return names;
}

absl::StatusOr<size_t> FindTarget(const Chain& chain, const std::string& name) {
  std::vector<Column> known;
  std::vector<std::string> quoted;
  for (const ChainLink& link : chain) {
    known.push_back({link.target});
    quoted.push_back(Quoted(link.target));
  }
  if (const std::ptrdiff_t place = MatchNames({name}, known).front(); place >= 0)
    return static_cast<size_t>(place);
  return absl::InvalidArgumentError("the model has no target " + Quoted(name) + "; it has " +
                                    absl::StrJoin(quoted, ", "));
}

}  // namespace gpserve
