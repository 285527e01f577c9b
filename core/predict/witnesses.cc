#include "core/predict/witnesses.h"

#include <cmath>

#include "core/api/limits.h"
#include "core/data/record_matrix.h"

namespace gpserve {
namespace {

enum Field : uint8_t { kHasTime, kTime, kUnit, kExposure, kFields };

}  // namespace

Witnesses Witnesses::Of(const TrainingSet& set, Index rows, std::vector<ColumnProfile> profiles) {
  const TrainingSet first = set.FirstRows(rows);
  const auto units = static_cast<double>(set.structure.units);
  // Rows to come will be like the table as it is, and not as it was weighted.
  return {first.counts, first.targets, first.structure.occasions, std::move(profiles),
          units > 0 ? std::max(set.counts.sum() / units, 1.0) : 1};
}

Witnesses Witnesses::Load(RecordReader saved, Index rows) {
  const auto size = static_cast<size_t>(rows);
  Witnesses witnesses{ToVector(saved.Array("counts", size)),
                      ToVector(saved.Array("targets", size))};
  RecordReader::Require((witnesses.counts.array() > 0).all(), "counts");
  const Matrix occasions = ReadMatrix<double>(saved, "occasions", kFields);
  RecordReader::Require(occasions.rows() == 0 || occasions.rows() == rows, "occasions");
  for (const auto row : occasions.rowwise()) {
    RecordReader::Require(std::abs(row[kUnit]) <= limits::kGroups && row[kExposure] > 0,
                          "occasions");
    witnesses.occasions.push_back(
        {row[kHasTime] != 0 ? row[kTime] : NAN, static_cast<Index>(row[kUnit]), row[kExposure]});
  }
  for (const RecordReader& profile : saved.Children("profiles"))
    witnesses.profiles.emplace_back(profile);
  witnesses.rows_of_a_unit = saved.Positive("rows_of_a_unit");
  return witnesses;
}

Record Witnesses::Save() const {
  Matrix fields(occasions.size(), kFields);
  for (Index i = 0; const Occasion& each : occasions) {
    const bool timed = !std::isnan(each.time);
    fields.row(i++) << (timed ? 1 : 0), timed ? each.time : 0, static_cast<double>(each.unit),
        each.exposure;
  }
  return RecordOf("counts", counts, "targets", targets, "occasions", fields, "profiles", profiles,
                  "rows_of_a_unit", rows_of_a_unit);
}

}  // namespace gpserve
