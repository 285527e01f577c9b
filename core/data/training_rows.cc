#include "core/data/training_rows.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "core/data/cells.h"
#include "core/data/errors.h"
#include "core/math/random.h"

namespace gpserve {
namespace {

// Above this, single precision can no longer see the prior beside the data.
constexpr double kMostTotalWeight = 1e9;

// Equal for equal cells: all NaNs are one value, and so are the two zeros.
uint64_t BitsOf(double value) {
  return std::isnan(value) ? UINT64_MAX : std::bit_cast<uint64_t>(value + 0.0);
}

std::vector<uint64_t> HashRows(std::span<const Column* const> predictors,
                               std::span<const double> target) {
  std::vector<uint64_t> hashes(target.size());
  std::ranges::transform(target, hashes.begin(), BitsOf);
  for (const Column* column : predictors) {
    for (size_t row = 0; row < hashes.size(); ++row) {
      hashes[row] = Random::Mix(hashes[row]) + (column->is_text()
                                                    ? std::hash<std::string>()(column->text[row])
                                                    : BitsOf(column->numbers[row]));
    }
  }
  return hashes;
}

absl::StatusOr<std::vector<double>> ReadWeights(const Column* column,
                                                std::span<const double> target) {
  if (column == nullptr) return std::vector<double>(target.size(), 1.0);
  GPSERVE_ASSIGN_OR_RETURN(const Numbers weights, Numbers::Of(*column));
  double total = 0;
  bool any_target = false;
  for (size_t row = 0; row < target.size(); ++row) {
    if (std::isnan(target[row])) continue;
    const double weight = weights.values()[row];
    if (std::isnan(weight) || weight < 0) {
      return CellError(column->name, row, "the weight is missing or negative; give 0 or more");
    }
    any_target = true;
    total += weight;
  }
  if (any_target && (total < 1 - 1e-9 || total > kMostTotalWeight)) {
    return ColumnError(column->name, "the weights sum to " + FormatNumber(total) +
                                         "; a weight counts rows, so scale them to sum to between "
                                         "1 and " +
                                         FormatNumber(kMostTotalWeight));
  }
  return weights.values();
}

}  // namespace

std::vector<WeightedValue> TrainingRows::Gather(std::span<const double> column, size_t most) const {
  std::vector<WeightedValue> values;
  values.reserve(std::min(most, size()));
  for (size_t i = 0; i < size() && values.size() < most; ++i) {
    if (!std::isnan(column[index[i]])) values.push_back({column[index[i]], weights[i]});
  }
  return values;
}

absl::StatusOr<TrainingRows> ChooseTrainingRows(std::span<const Column* const> predictors,
                                                std::span<const double> target,
                                                const Column* weight, uint64_t seed) {
  GPSERVE_ASSIGN_OR_RETURN(const std::vector<double> weights, ReadWeights(weight, target));
  const std::vector<uint64_t> hashes = HashRows(predictors, target);
  const auto hash = [&](uint32_t row) { return Random::Mix(hashes[row]); };
  const auto same = [&](uint32_t a, uint32_t b) {
    return hashes[a] == hashes[b] && target[a] == target[b] &&
           std::ranges::all_of(predictors, [&](const Column* column) {
             return column->is_text() ? column->text[a] == column->text[b]
                                      : BitsOf(column->numbers[a]) == BitsOf(column->numbers[b]);
           });
  };
  absl::flat_hash_map<uint32_t, uint32_t, decltype(hash), decltype(same)> places(target.size(),
                                                                                 hash, same);
  TrainingRows rows;
  for (uint32_t row = 0; row < target.size(); ++row) {
    if (std::isnan(target[row])) {
      ++rows.dropped;
    } else if (weights[row] > 0) {
      ++rows.used;
      const auto [place, fresh] = places.try_emplace(row, static_cast<uint32_t>(rows.size()));
      if (fresh) {
        rows.index.push_back(row);
        rows.weights.push_back(0);
      }
      rows.weights[place->second] += weights[row];
    }
  }

  Random random(seed);
  for (size_t i = rows.size(); i > 1; --i) {
    const size_t other = random.Below(i);
    std::swap(rows.index[i - 1], rows.index[other]);
    std::swap(rows.weights[i - 1], rows.weights[other]);
  }
  return rows;
}

}  // namespace gpserve
