#include "core/data/groups.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "core/math/matrix.h"
#include "core/math/random.h"

namespace gpserve {
namespace {

constexpr size_t kSearchedRows = 10'000;
constexpr size_t kMostCandidates = 12;
constexpr double kFewestValues = 7;  // in effect, for a column to count as continuous
// Of the rows. A few repeats among lone rows do a GP no harm.
constexpr double kLeastAccompanied = 0.6;

// How rows agree in all of some columns.
struct Agreement {
  Agreement(const Columns& columns, const RowIndices& rows) {
    std::vector<double> sizes(rows.size());
    for (const uint32_t group : GroupEqualRows(columns, rows)) ++sizes[group];
    const auto count = static_cast<double>(rows.size());
    for (const double size : sizes) {
      chance += size * (size - 1) / (count * count);
      accompanied += size > 1 ? size / count : 0;
    }
  }

  double chance = 0;       // that two rows agree
  double accompanied = 0;  // the share of the rows that agree with some other
};

// A sample in which each row is joined by all that share its value of `column`.
RowIndices SampleByValue(const Column& column, const RowIndices& rows) {
  const size_t one_in = 1 + (rows.size() / (2 * kSearchedRows));
  RowIndices sample;
  for (const uint32_t row : rows) {
    if (sample.size() == 4 * kSearchedRows) break;
    if (Random::Mix(std::bit_cast<uint64_t>(column.numbers[row]) + 1) % one_in == 0)
      sample.push_back(row);
  }
  return sample;
}

// Whether one column follows from the other smoothly, as a dose's square does: in order of one, the
// other seldom turns back.
bool IsAFunction(const Column& of, const Column& other, const RowIndices& rows) {
  std::vector<std::pair<double, double>> points;
  for (const uint32_t row : rows) {
    if (!std::isnan(of.numbers[row] + other.numbers[row]))
      points.emplace_back(of.numbers[row], other.numbers[row]);
  }
  std::ranges::sort(points);
  points.erase(std::ranges::unique(points).begin(), points.end());
  size_t turns = 0;
  for (size_t i = 2; i < points.size(); ++i)
    turns +=
        (points[i].second - points[i - 1].second) * (points[i - 1].second - points[i - 2].second) <
                0
            ? 1
            : 0;
  return 4 * turns < points.size();
}

// Two measures of one thing, such as a reading and the one before it, agree together beyond chance
// without any group behind them. This goes by Spearman's correlation.
bool MeasureOneThing(const Column& first, const Column& second, RowIndices rows) {
  constexpr double kClose = 0.8;
  std::erase_if(rows,
                [&](uint32_t row) { return std::isnan(first.numbers[row] + second.numbers[row]); });
  const auto ranks = [&](const Column& column) {
    const Vector values = ToVector(column.numbers)(rows);
    std::vector<double> sorted(values.begin(), values.end());
    std::ranges::sort(sorted);
    const Vector places = values.unaryExpr([&](double value) {
      const auto [low, high] = std::ranges::equal_range(sorted, value);
      return static_cast<double>((low - sorted.begin()) - (sorted.end() - high));
    });
    return places.normalized();
  };
  return std::abs(ranks(first).dot(ranks(second))) > kClose;
}

// The numeric columns that have many values and repeat them, the finest first.
Columns CandidatesAmong(const Columns& predictors, const RowIndices& rows) {
  const RowIndices first(rows.begin(), rows.begin() + static_cast<std::ptrdiff_t>(
                                                          std::min(rows.size(), kSearchedRows)));
  std::vector<std::pair<double, const Column*>> ranked;
  for (const Column* column : predictors) {
    const double chance = column->is_text() ? 1 : Agreement({column}, first).chance;
    if (chance * static_cast<double>(rows.size()) > kLeastAccompanied && chance < 1 / kFewestValues)
      ranked.emplace_back(chance, column);
  }
  std::ranges::stable_sort(ranked, {}, &std::pair<double, const Column*>::first);
  Columns candidates;
  for (size_t i = 0; i < std::min(ranked.size(), kMostCandidates); ++i)
    candidates.push_back(ranked[i].second);
  return candidates;
}

// The pair in which most rows have company, and agreeing in both is furthest beyond chance.
Columns BestPair(const Columns& candidates, const RowIndices& all_rows, Job& job) {
  std::vector<RowIndices> samples(candidates.size());
  job.For(std::ssize(samples), [&](Index k) {
    samples[static_cast<size_t>(k)] = SampleByValue(*candidates[static_cast<size_t>(k)], all_rows);
  });
  Columns pair;
  double best = 3;
  for (auto first = candidates.begin(); first != candidates.end(); ++first) {
    const RowIndices& rows = samples[static_cast<size_t>(first - candidates.begin())];
    const Agreement alone({*first}, rows);
    for (auto second = first + 1;
         second != candidates.end() && alone.accompanied > kLeastAccompanied; ++second) {
      const Agreement both({*first, *second}, rows);
      if (both.accompanied < kLeastAccompanied) continue;
      const double excess = both.chance / (alone.chance * Agreement({*second}, rows).chance);
      if (excess <= best || IsAFunction(**first, **second, rows) ||
          IsAFunction(**second, **first, rows) || MeasureOneThing(**first, **second, rows))
        continue;
      pair = {*first, *second};
      best = excess;
    }
  }
  return pair;
}

}  // namespace

Columns ColumnsOfAPanel(const Column& time, const Columns& categories, const RowIndices& rows) {
  constexpr size_t kMostKeys = 3;
  constexpr size_t kFewestRows = 8;  // of a series, on average
  const RowIndices sample = SampleByValue(time, rows);
  Columns keys = {&time};
  Agreement left(keys, sample);
  while (left.accompanied > 0.02) {
    if (keys.size() > kMostKeys || categories.empty() ||
        (keys.size() == 1 && left.accompanied < kLeastAccompanied))
      return {};
    keys.push_back(nullptr);
    const auto chance_with = [&](const Column* column) {
      return keys.back() = column, Agreement(keys, sample).chance;
    };
    keys.back() = std::ranges::min(categories, {}, chance_with);
    left = Agreement(keys, sample);
  }
  keys.erase(keys.begin());
  if (keys.empty()) return {};
  // Chance alone would part a few rows by a few columns of many values, but into short series.
  const size_t series = std::ranges::max(GroupEqualRows(keys, rows)) + 1;
  const size_t times = std::ranges::max(GroupEqualRows({&time}, rows)) + 1;
  return rows.size() >= kFewestRows * series && 3 * rows.size() > series * times ? keys : Columns();
}

Columns ColumnsSharedByGroups(const Columns& predictors, const RowIndices& all_rows, Job& job) {
  Columns shared = BestPair(CandidatesAmong(predictors, all_rows), all_rows, job);
  if (shared.empty()) return {};
  const RowIndices rows = SampleByValue(*shared.front(), all_rows);
  Agreement together(shared, rows);
  // A further column of the group parts only rows that met by chance.
  for (const Column* column : predictors) {
    if (column->is_text() || std::ranges::count(shared, column) > 0 ||
        shared.size() == kMostCandidates)
      continue;
    shared.push_back(column);
    const Agreement with(shared, rows);
    if (with.accompanied > 0.95 * together.accompanied &&
        with.chance >
            together.chance * std::max(0.4, std::sqrt(Agreement({column}, rows).chance))) {
      together = with;
    } else {
      shared.pop_back();
    }
  }
  return shared;
}

}  // namespace gpserve
