#include "core/data/profile.h"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <functional>
#include <map>
#include <utility>

#include "core/data/cells.h"
#include "core/data/errors.h"
#include "core/math/random.h"

namespace gpserve {
namespace {

constexpr size_t kCommonest = 30;
constexpr int kParts = 10;

// A random quarter of so many observations.
double QuarterOf(double count, Random& random) {
  constexpr double kMany = 30;
  if (count > kMany)
    return std::clamp((count + (std::sqrt(3 * count) * random.Normal())) / 4, 0.0, count);
  const int draws = static_cast<int>(std::ceil(count));
  double taken = 0;
  for (int draw = 0; draw < draws; ++draw) taken += random.Below(4) == 0 ? count / draws : 0;
  return taken;
}

// The rows that make a category one of the commonest would overstate how common it is. So unless
// each is well seen, a part of the counts chooses them, and is taken out.
Categories CommonestOf(const Column& column, Vector& counts) {
  Categories all = Categories::Learn(column, std::vector<bool>(column.size(), true));
  if (all.size() <= kCommonest && 10.0 * static_cast<double>(all.size()) <= counts.sum())
    return all;
  const std::vector<double> codes = all.Codes(column);
  std::map<double, double> votes;
  Random random(0);
  for (Index i = 0; const double code : codes) {
    const double spent = i > 0 ? QuarterOf(counts[i], random) : 0;  // some row must be left
    counts[i++] -= spent;
    if (code >= 0 && spent > 0) votes[code] += spent;
  }
  std::vector<std::pair<double, double>> ranked(votes.begin(), votes.end());
  std::ranges::stable_sort(ranked, std::greater(), &std::pair<double, double>::second);
  for (size_t k = kCommonest; k < ranked.size(); ++k) votes.erase(ranked[k].first);
  std::vector<bool> keep;
  keep.reserve(codes.size());
  for (const double code : codes) keep.push_back(code >= 0 && votes.contains(code));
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
                                                const ProfiledRows& rows) {
  const Column counted = column.WithRows(rows.counted.index);
  Vector counts = rows.counted.counts;
  ColumnProfile profile;
  profile.name_ = column.name;
  if (categorical) {
    profile.common_ = CommonestOf(counted, counts);
  } else {
    GPSERVE_ASSIGN_OR_RETURN(const Numbers numbers, Numbers::Of(counted));
    profile.edges_ = EdgesOf(numbers.values());
  }
  GPSERVE_ASSIGN_OR_RETURN(const Binned binned, profile.Read(counted, 0));
  const auto histogram = [&](const Vector& amounts) {
    Vector sums = Vector::Zero(profile.bins());
    for (Index i = 0; const Index bin : binned.bins) sums[bin] += amounts[i++];
    return sums;
  };
  profile.counts_ = histogram(counts);
  if (rows.counted.observations.size() > 0)
    profile.observations_ = histogram(
        counts.cwiseQuotient(rows.counted.counts).cwiseProduct(rows.counted.observations));
  GPSERVE_ASSIGN_OR_RETURN(Binned sample, profile.Read(column.WithRows(rows.sample.index), 0));
  profile.sample_ = std::move(sample.cells);
  return profile;
}

ColumnProfile::ColumnProfile(RecordReader saved, const ProfiledRows& rows)
    : name_(saved.Text("name")), edges_(saved.Array("edges")) {
  RecordReader::Require(std::ranges::is_sorted(edges_), "edges");
  if (saved.Has("common")) common_.emplace(saved.Child("common"));
  const auto histogram = [&](const std::string& name) {
    Vector sums = ToVector(saved.Array(name, static_cast<size_t>(bins())));
    RecordReader::Require(sums.minCoeff() >= 0 && sums.sum() > 0 && std::isfinite(sums.sum()),
                          name);
    return sums;
  };
  counts_ = histogram("counts");
  if (rows.sample.observations.size() > 0) observations_ = histogram("observations");
  if (rows.sample.counts.size() > 0)
    sample_ = saved.Array<float>("sample", static_cast<size_t>(rows.sample.counts.size()));
}

Record ColumnProfile::Save() const {
  Record record = RecordOf("name", name_, "edges", edges_, "common", common_, "counts", counts_);
  if (!sample_.empty()) Put(record, "observations", observations_, "sample", sample_);
  return record;
}

absl::StatusOr<ColumnProfile::Binned> ColumnProfile::Read(const Column& column,
                                                          uint64_t first_row) const {
  constexpr double kLargest = kBlank / 2;
  GPSERVE_ASSIGN_OR_RETURN(const Numbers cells, common_ ? Numbers(common_->Codes(column))
                                                        : Numbers::Of(column, first_row));
  const auto bin_of = [&](double cell) -> Index {
    if (std::isnan(cell)) return bins() - 1;
    if (common_) return cell == Categories::kUnseen ? bins() - 2 : static_cast<Index>(cell);
    return std::ranges::lower_bound(edges_, cell) - edges_.begin();
  };
  Binned binned;
  for (const double cell : cells.values()) {
    binned.bins.push_back(bin_of(cell));
    const double kept =
        common_ ? static_cast<double>(binned.bins.back()) : std::clamp(cell, -kLargest, kLargest);
    binned.cells.push_back(std::isnan(cell) ? kBlank : static_cast<float>(kept));
  }
  return binned;
}

}  // namespace gpserve
