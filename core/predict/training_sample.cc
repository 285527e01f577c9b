#include "core/predict/training_sample.h"

#include <cmath>

#include "core/api/limits.h"
#include "core/data/record_matrix.h"

namespace gpserve {
namespace {

enum Field : uint8_t { kHasTime, kTime, kGroup, kExposure, kFields };

}  // namespace

TrainingSample TrainingSample::Of(const TrainingSet& set, Index rows, const TrainingRows& all,
                                  const std::vector<Piece>& origins,
                                  std::vector<ColumnProfile> profiles, ProfiledRows profiled_rows) {
  const TrainingSet first = set.FirstRows(rows);
  Vector observations(profiled_rows.sample.observations.size() > 0 ? first.rows() : 0);
  for (size_t i = 0; double& each : observations) {
    const Piece& origin = origins[i++];
    each = origin.share * all.observations[static_cast<size_t>(origin.row)];
  }
  profiled_rows.counted = {};
  const auto groups = static_cast<double>(set.structure.groups);
  // Rows to come will be like the table as it is, and not as it was weighted.
  return {first.counts,
          first.targets,
          first.structure.row_contexts,
          std::move(observations),
          std::move(profiles),
          std::move(profiled_rows),
          groups > 0 ? std::max(set.counts.sum() / groups, 1.0) : 1,
          static_cast<double>(set.rows()) * (set.counts / set.counts.sum()).squaredNorm()};
}

TrainingSample TrainingSample::Load(RecordReader saved, Index rows) {
  const auto size = static_cast<size_t>(rows);
  TrainingSample training_sample{ToVector(saved.Array("counts", size)),
                                 ToVector(saved.Array("targets", size))};
  RecordReader::Require((training_sample.counts.array() > 0).all(), "counts");
  const Matrix row_contexts = ReadMatrix<double>(saved, "occasions", kFields);
  RecordReader::Require(row_contexts.rows() == 0 || row_contexts.rows() == rows, "occasions");
  for (const auto row : row_contexts.rowwise()) {
    RecordReader::Require(std::abs(row[kGroup]) <= limits::kGroups && row[kExposure] > 0,
                          "occasions");
    training_sample.row_contexts.push_back(
        {row[kHasTime] != 0 ? row[kTime] : NAN, static_cast<Index>(row[kGroup]), row[kExposure]});
  }
  if (saved.Has("profiled_rows")) {
    training_sample.profiled_rows = ProfiledRows::Load(saved.Child("profiled_rows"));
    training_sample.unevenness = saved.Positive("unevenness");
  }
  if (training_sample.profiled_rows.sample.observations.size() > 0) {
    training_sample.observations = ToVector(saved.Array("observations", size));
    RecordReader::Require((training_sample.observations.array() > 0).all(), "observations");
  }
  for (const RecordReader& profile : saved.Children("profiles"))
    training_sample.profiles.emplace_back(profile, training_sample.profiled_rows);
  training_sample.rows_of_a_group = saved.Positive("rows_of_a_unit");
  return training_sample;
}

Record TrainingSample::Save() const {
  Matrix fields(row_contexts.size(), kFields);
  for (Index i = 0; const RowContext& each : row_contexts) {
    const bool timed = !std::isnan(each.time);
    fields.row(i++) << (timed ? 1 : 0), timed ? each.time : 0, static_cast<double>(each.group),
        each.exposure;
  }
  Record record = RecordOf("counts", counts, "targets", targets, "occasions", fields, "profiles",
                           profiles, "rows_of_a_unit", rows_of_a_group);
  if (profiled_rows.sample.counts.size() > 0)
    Put(record, "profiled_rows", profiled_rows, "unevenness", unevenness, "observations",
        observations);
  return record;
}

}  // namespace gpserve
