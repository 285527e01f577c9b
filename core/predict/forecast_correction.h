#pragma once

#include <optional>

#include "core/data/record_reader.h"
#include "core/data/row_context.h"
#include "core/time/series.h"

namespace gpserve {

// What a member's answers need for later rows: the level that its errors have moved to, and as much
// more spread as forward folds called for.
struct ForecastCorrection {
  static constexpr Index kMostRows = 50'000;   // whose errors are followed
  static constexpr double kLeastEvidence = 1;  // of a series in them, in nats

  // It does nothing if `saved` has no child "forecast".
  static ForecastCorrection Load(RecordReader saved, Index functions) {
    if (!saved.Has("forecast")) return {};
    const RecordReader own = saved.Child("forecast");
    ForecastCorrection loaded{std::nullopt,
                              own.Positive("noise"),
                              own.Positive("total"),
                              own.Positive("widening"),
                              own.Number("first_time"),
                              own.Number("last_time")};
    if (own.Has("errors")) loaded.errors = Series::Load(own.Child("errors"), functions);
    RecordReader::Require(loaded.widening < 100 && loaded.widening > 0.01, "widening");
    return loaded;
  }

  Record Save() const {
    return RecordOf("errors", errors, "noise", noise, "total", total, "widening", widening,
                    "first_time", first_time, "last_time", last_time);
  }

  bool IsBeyond(double time) const { return time < first_time || time > last_time; }
  bool empty() const { return !errors && widening == 1; }
  bool Changes(const RowContext& row) const { return row.kind == RowKind::kLater && !empty(); }

  // Of a number's normal scores, or of a classifier's logits.
  std::optional<Series> errors = {};
  // The variance of those normal scores: about the series, and in all.
  double noise = 1;
  double total = 1;
  double widening = 1;
  // Of the training rows. Folds have only measured the widening beyond them.
  double first_time = 0;
  double last_time = 0;
};

}  // namespace gpserve
