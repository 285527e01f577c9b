#include "core/data/profile.h"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <functional>

#include "core/data/cells.h"
#include "core/data/errors.h"

namespace gpserve {
namespace {

constexpr size_t kSampledRows = 20'000;
constexpr size_t kCommonest = 30;
constexpr int kParts = 10;

Categories CommonestOf(const Column& column) {
  const Categories all = Categories::Learn(column, std::vector<bool>(column.size(), true));
  const std::vector<double> codes = all.Codes(column);
  std::vector<size_t> counts(all.size() + 1);
  for (const double code : codes)
    counts[code >= 0 ? static_cast<size_t>(code) : all.size()] += code >= 0 ? 1 : 0;
  std::vector<size_t> sorted = counts;
  std::ranges::sort(sorted, std::greater());
  const size_t too_few = sorted[std::min(kCommonest, all.size())];
  std::vector<bool> keep;
  keep.reserve(codes.size());
  for (const double code : codes)
    keep.push_back(code >= 0 && counts[static_cast<size_t>(code)] > too_few);
  return Categories::Learn(column, keep);
}

std::vector<double> EdgesOf(std::vector<double> values) {
  std::erase_if(values, [](double value) { return std::isnan(value); });
  if (values.empty()) return {};
  std::ranges::sort(values);
  std::vector<double> edges = {std::nextafter(values.front(), -DBL_MAX)};
  for (size_t part = 1; part <= kParts; ++part)
    edges.push_back(values[(values.size() - 1) * part / kParts]);
  edges.erase(std::ranges::unique(edges).begin(), edges.end());
  return edges;
}

}  // namespace

absl::StatusOr<ColumnProfile> ColumnProfile::Of(const Column& column, bool categorical,
                                                const TrainingRows& rows) {
  const Column sample =
      column.WithRows(std::span(rows.index).first(std::min(rows.size(), kSampledRows)));
  ColumnProfile profile;
  profile.name_ = column.name;
  if (categorical) {
    profile.common_ = CommonestOf(sample);
  } else {
    GPSERVE_ASSIGN_OR_RETURN(const Numbers numbers, Numbers::Of(sample));
    profile.edges_ = EdgesOf(numbers.values());
  }
  GPSERVE_ASSIGN_OR_RETURN(const std::vector<Index> bins, profile.BinsOf(sample, 0));
  profile.counts_.setZero(profile.bins());
  for (size_t i = 0; const Index bin : bins) profile.counts_[bin] += rows.counts[i++];
  return profile;
}

ColumnProfile::ColumnProfile(RecordReader saved)
    : name_(saved.Text("name")), edges_(saved.Array("edges")) {
  if (saved.Has("common")) common_.emplace(saved.Child("common"));
  counts_ = ToVector(saved.Array("counts", static_cast<size_t>(bins())));
  RecordReader::Require(
      std::ranges::is_sorted(edges_) && counts_.minCoeff() >= 0 && counts_.sum() > 0, "counts");
}

absl::StatusOr<std::vector<Index>> ColumnProfile::BinsOf(const Column& column,
                                                         uint64_t first_row) const {
  GPSERVE_ASSIGN_OR_RETURN(const Numbers cells, common_ ? Numbers(common_->Codes(column))
                                                        : Numbers::Of(column, first_row));
  std::vector<Index> all(column.size());
  std::ranges::transform(cells.values(), all.begin(), [&](double cell) -> Index {
    if (std::isnan(cell)) return bins() - 1;
    if (common_) return cell == Categories::kUnseen ? bins() - 2 : static_cast<Index>(cell);
    return std::ranges::lower_bound(edges_, cell) - edges_.begin();
  });
  return all;
}

}  // namespace gpserve
