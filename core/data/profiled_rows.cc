#include "core/data/profiled_rows.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "core/api/limits.h"
#include "core/data/reservoir.h"

namespace gpserve {
namespace {

constexpr size_t kCountedRows = 20'000;

// `places` gets those of the drawn rows among all.
ProfiledRows::Draw DrawRows(const TrainingRows& rows, size_t size, bool copied,
                            std::vector<Index>& places) {
  Reservoir reservoir(size);
  places.assign(std::min(size, rows.size()), 0);
  for (Index row = 0; const double count : rows.observations) {
    if (const auto place = reservoir.Offer(count)) places[*place] = row;
    ++row;
  }
  const Vector drawn = reservoir.Counts();
  const Vector shares = ToVector(rows.counts).cwiseQuotient(ToVector(rows.observations))(places);
  return {Chosen(rows.index, places), drawn.cwiseProduct(shares), copied ? drawn : Vector()};
}

// The places of the drawn rows in the file; or none, if it was sorted by its target.
Vector PlacesInFile(const TrainingRows& rows, const RowIndices& drawn,
                    std::span<const double> targets) {
  std::vector<double> seen(targets.size());
  for (size_t i = 0; const uint32_t row : rows.index) seen[row] += rows.observations[i++];
  std::vector<double> in_order;
  for (const Index i : OrderOf(drawn)) in_order.push_back(targets[drawn[static_cast<size_t>(i)]]);
  Vector places(LooksSorted(std::move(in_order)) ? 0 : drawn.size());
  for (size_t i = 0; double& place : places) {
    const uint32_t row = drawn[i++];
    place = seen[row] < 1.5 ? static_cast<double>(row) : -1;
  }
  return places;
}

}  // namespace

size_t DriftSampleSize(size_t columns) {
  constexpr size_t kCells = 1 << 18;
  return std::clamp<size_t>(kCells / std::max<size_t>(columns, 1), 512, 2048);
}

bool LooksSorted(std::vector<double> cells) {
  const size_t rows = cells.size();
  cells.erase(std::ranges::unique(cells).begin(), cells.end());
  if (cells.size() < 2) return false;
  if (std::ranges::is_sorted(cells) || std::ranges::is_sorted(cells, std::greater())) return true;
  if (10 * cells.size() > rows) return false;
  std::ranges::sort(cells);
  return std::ranges::adjacent_find(cells) == cells.end();
}

ProfiledRows ProfiledRows::Of(const TrainingRows& rows, const Structure& structure,
                              std::span<const double> targets, size_t columns) {
  ProfiledRows profiled;
  const Eigen::ArrayXd all = ToVector(rows.observations);
  const double copies = (all * ((all / ToVector(rows.counts).array()) - 1)).sum();
  const bool copied = copies > 1e-6;
  profiled.copies = copied ? std::min(copies / all.sum() / all.sum(), 1.0) : 0;
  std::vector<Index> places;
  profiled.counted = DrawRows(rows, kCountedRows, copied, places);
  profiled.sample = DrawRows(rows, DriftSampleSize(columns), copied, places);

  const auto of_sample = [&](auto member) -> Vector {
    return Vector::NullaryExpr(std::ssize(places), [&](Index i) {
      return static_cast<double>(structure.OfRow(places[static_cast<size_t>(i)]).*member);
    });
  };
  if (structure.groups > 0) profiled.groups = of_sample(&RowContext::group);
  profiled.times = structure.timed ? WithTimesFilled(of_sample(&RowContext::time))
                                   : PlacesInFile(rows, profiled.sample.index, targets);
  return profiled;
}

ProfiledRows ProfiledRows::Load(RecordReader saved) {
  const auto read = [&](const std::string& name, Index size) {
    Vector values = ToVector(saved.Array(name));
    RecordReader::Require(values.size() == 0 || values.size() == size, name);
    return values;
  };
  const Vector counts = ToVector(saved.Array("counts"));
  const Index size = counts.size();
  ProfiledRows rows{.sample = {.counts = counts, .observations = read("observations", size)},
                    .times = read("times", size),
                    .groups = read("groups", size),
                    .copies = saved.Number("copies")};
  const auto are_counts = [](const Vector& values) {
    return (values.array() > 0 && values.array() <= 2 * limits::kTotalCount).all();
  };
  RecordReader::Require(size > 0 && size <= static_cast<Index>(kCountedRows) &&
                            are_counts(counts) && are_counts(rows.sample.observations),
                        "counts");
  RecordReader::Require(rows.copies >= 0 && rows.copies <= 1, "copies");
  return rows;
}

Record ProfiledRows::Save() const {
  return RecordOf("counts", sample.counts, "observations", sample.observations, "times", times,
                  "groups", groups, "copies", copies);
}

Vector WithTimesFilled(Vector times) {
  const auto known = std::ranges::find_if(times, [](double time) { return !std::isnan(time); });
  for (double last = known == times.end() ? 0 : *known; double& time : times)
    last = time = std::isnan(time) ? last : time;
  return times;
}

}  // namespace gpserve
