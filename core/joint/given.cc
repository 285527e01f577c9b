#include "core/joint/given.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/data/errors.h"

namespace gpserve {

Given::Given(const Chain& chain, Table rows, uint64_t first_row)
    : chain_(&chain),
      rows_(std::move(rows)),
      first_row_(first_row),
      values_(Matrix::Constant(static_cast<Index>(rows_.rows()), std::ssize(chain), NAN)) {}

absl::StatusOr<Given> Given::Of(const Chain& chain, const Table& rows, const DensityQuery& query) {
  const size_t count = RowsAskedAbout(rows, query.y.size());
  Given given(chain, count == rows.rows() ? rows : rows.WithRows(std::vector<size_t>(count)),
              query.first_row);
  for (const std::string& name : query.given) {
    GPSERVE_ASSIGN_OR_RETURN(const size_t k, FindTarget(chain, name));
    if (!given.targets_.insert(k).second) continue;
    if (given.targets_.size() == chain.size())
      return absl::InvalidArgumentError("every target is given; leave out one to ask about");
    GPSERVE_ASSIGN_OR_RETURN(const std::vector<double> values,
                             chain[k].alone->Targets(given.rows_, query.first_row));
    const auto blank = std::ranges::find_if(values, [](double y) { return std::isnan(y); });
    if (blank != values.end())
      return CellError(chain[k].target,
                       query.first_row + static_cast<size_t>(blank - values.begin()),
                       "this target is given, so each row needs a value of it");
    given.values_.col(static_cast<Index>(k)) = ToVector(values);
  }
  GPSERVE_RETURN_IF_ERROR(CheckRows(chain, given.rows_, query.first_row));
  return given;
}

Particles Given::AfterPrefix() const {
  Particles particles(*chain_, rows_, 1);
  for (const size_t k : targets_) particles.Observe(ValuesOf(k));
  return particles;
}

Particles Given::AfterPrefix(size_t row, Index copies) const {
  Particles particles(*chain_, rows_.WithRows({row}), copies);
  for (const size_t k : targets_)
    particles.Observe(Vector::Constant(1, values_(static_cast<Index>(row), static_cast<Index>(k))));
  return particles;
}

Particles Given::At(size_t row, size_t targets, Index copies) const {
  Particles particles = Particles::Weighed(*chain_, rows_.WithRows({row}),
                                           values_.row(static_cast<Index>(row)), targets, copies);
  if (std::isfinite(particles.LogTotal())) return particles;
  throw Failure(
      CellError((*chain_)[std::max<size_t>(reach(), 1) - 1].target, first_row_ + row,
                "the model gives no probability to what is given; keep it within the bounds"));
}

double Given::LogEvidence(size_t row, size_t target, double y) const {
  if (std::isnan(y)) return y;
  Vector known = values_.row(static_cast<Index>(row));
  known[static_cast<Index>(target)] = y;
  return Particles::Weighed(*chain_, rows_.WithRows({row}), known, std::max(reach(), target + 1))
      .LogTotal();
}

}  // namespace gpserve
