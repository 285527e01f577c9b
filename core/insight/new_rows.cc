#include "core/insight/new_rows.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <map>

#include "core/data/cells.h"
#include "core/data/errors.h"

namespace gpserve {
namespace {

using SampledColumns = std::vector<std::span<const float>>;

// A negative number, so that it is no training group's. A row that names no group is one by itself.
double KeyOfNewGroup(const Column& keys, size_t row, uint64_t place) {
  const std::string name = keys.is_text()                  ? keys.text[row]
                           : std::isnan(keys.numbers[row]) ? ""
                                                           : FormatNumber(keys.numbers[row]);
  const uint64_t hash = name.empty() ? Random::Mix(place) : std::hash<std::string>()(name);
  return -1 - static_cast<double>(hash >> 12U);
}

bool AnyLooksSorted(const SampledColumns& columns, const Vector& places) {
  const std::vector<Index> order = OrderOf(places);
  return std::ranges::any_of(columns, [&](std::span<const float> cells) {
    std::vector<double> in_order;
    for (const Index row : order) {
      const float cell = cells[static_cast<size_t>(row)];
      if (cell != ColumnProfile::kBlank && places[row] >= 0) in_order.push_back(cell);
    }
    return LooksSorted(std::move(in_order));
  });
}

// At its first place, a merged row would make common values seem to come early.
Vector WithMergedRowsScattered(Vector places) {
  Random random(0);
  const double last =
      places.size() > 0 ? std::max(places.maxCoeff(), static_cast<double>(places.size())) : 0;
  for (double& place : places) place = place < 0 ? last * random.Uniform() : place;
  return places;
}

struct EqualSampledRows {
  EqualSampledRows(const SampledColumns& columns, const Vector& counts) {
    std::map<uint64_t, double> sizes;
    for (size_t row = 0; const double count : counts) {
      uint64_t hash = 0;
      for (const auto cells : columns)
        hash = Random::Mix(hash + 1 + std::bit_cast<uint32_t>(cells[row]));
      sizes[hash] += count;
      ++row;
    }
    const double total = counts.sum();
    double most = 0;
    for (const auto& [hash, size] : sizes) {
      const double own = size / total * std::max(size - 1, 0.0) / total;
      pairs += own;
      most = std::max(most, own);
      alone += size < 2 ? size / total : 0;
    }
    // Copying repeats many rows. One row that keeps coming is a change, such as a stuck feed.
    pairs -= most;
  }

  double pairs = 0;  // the share of them that are equal
  double alone = 0;  // the share of the rows that have no equal
};

// A text is read as several numbers, of which its profile has the last. Nothing for other columns.
absl::StatusOr<std::optional<Column>> FamiliarityOf(const Column& column, const Encoder& encoder,
                                                    uint64_t first_row) {
  for (size_t k = 0; k < encoder.columns() && column.size() > 0; ++k) {
    if (encoder.name_of_column(k) != column.name) continue;
    GPSERVE_ASSIGN_OR_RETURN(const Numbers read, encoder.encoding(k).Read(column, first_row));
    const size_t width = read.values().size() / column.size();
    if (width <= 1) break;
    Column familiarity{column.name};
    for (size_t row = 1; row <= column.size(); ++row)
      familiarity.numbers.push_back(read.values()[(row * width) - 1]);
    return familiarity;
  }
  return std::nullopt;
}

}  // namespace

NewRows::NewRows(const InputSpace& inputs, std::vector<const ColumnProfile*> profiles)
    : encoder_(inputs.encoder()),
      contexts_(inputs.row_contexts()),
      training_(*inputs.training_sample()),
      profiles_(std::move(profiles)),
      reservoir_(DriftSampleSize(profiles_.size())),
      samples_(profiles_.size()) {
  for (const ColumnProfile* profile : profiles_) histograms_.emplace_back(0 * profile->counts());
}

absl::Status NewRows::Add(const Table& rows, std::span<const double> counts, uint64_t first_row) {
  GPSERVE_ASSIGN_OR_RETURN(const std::vector<RowContext> contexts, contexts_.Read(rows, first_row));
  const Column keys = contexts_.groups ? contexts_.GroupKeys(rows) : Column();
  std::vector<std::pair<size_t, size_t>> taken;  // rows, and their places in the sample
  for (size_t row = 0; row < rows.rows(); ++row) {
    const std::optional<size_t> place = reservoir_.Offer(counts[row]);
    if (!place) continue;
    taken.emplace_back(row, *place);
    times_.resize(std::max(times_.size(), *place + 1));
    groups_.resize(times_.size());
    const RowContext& context = RowContextAt(contexts, static_cast<Index>(row));
    times_[*place] = contexts_.time.empty() ? static_cast<double>(first_row + row) : context.time;
    if (!contexts_.groups) continue;
    groups_[*place] = context.group == RowContext::kNewGroup
                          ? KeyOfNewGroup(keys, row, first_row + row)
                          : static_cast<double>(context.group);
  }
  for (std::vector<float>& sample : samples_) sample.resize(times_.size());
  for (size_t c = 0; c < profiles_.size(); ++c) {
    GPSERVE_ASSIGN_OR_RETURN(const Column* column, rows.Find(profiles_[c]->name()));
    GPSERVE_ASSIGN_OR_RETURN(
        const std::optional<Column> of_text,
        profiles_[c]->categorical() ? std::nullopt : FamiliarityOf(*column, encoder_, first_row));
    GPSERVE_ASSIGN_OR_RETURN(const ColumnProfile::Binned read,
                             profiles_[c]->Read(of_text ? *of_text : *column, first_row));
    for (size_t row = 0; const Index bin : read.bins) histograms_[c][bin] += counts[row++];
    for (const auto& [row, place] : taken) samples_[c][place] = read.cells[row];
  }
  return absl::OkStatus();
}

TwoSamples NewRows::BesideTraining(bool with_copies) const {
  const ProfiledRows& then = training_.profiled_rows;
  const Vector counts = reservoir_.Counts();
  const Vector times = WithTimesFilled(ToVector(times_));
  TwoSamples::Sample now{{counts, times, ToVector(groups_)}, false, 0};
  if (then.sample.counts.size() == 0) {
    // An older model knows only how many groups it had, and not which.
    return {{{Vector::Ones(1), {}, Vector::Constant(1, -0.5)}, false, 0}, std::move(now)};
  }
  SampledColumns cells_then;
  for (const ColumnProfile* profile : profiles_) cells_then.emplace_back(profile->sample());
  const SampledColumns cells_now(samples_.begin(), samples_.end());
  const auto is_ordered = [&](const SampledColumns& cells, const Vector& places) {
    // A table of counts has no order.
    return places.size() > 0 &&
           (!contexts_.time.empty() || (contexts_.count.empty() && !AnyLooksSorted(cells, places)));
  };
  now.ordered = is_ordered(cells_now, times);
  // Where rows are often equal by chance, more equal ones are a change and not copies.
  constexpr double kMostlyAlone = 0.8;
  const EqualSampledRows by_chance(cells_then, then.sample.counts);
  if (contexts_.count.empty() && (by_chance.alone > kMostlyAlone || then.copies > 0))
    now.copies = std::max(EqualSampledRows(cells_now, counts).pairs - by_chance.pairs, 0.0);
  const SampleDesign design(
      with_copies ? then.sample.observations : then.sample.counts,
      contexts_.time.empty() ? WithMergedRowsScattered(then.times) : then.times, then.groups);
  return {{design, is_ordered(cells_then, then.times), with_copies ? then.copies : 0},
          std::move(now)};
}

}  // namespace gpserve
