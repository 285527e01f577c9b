#pragma once

#include <map>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "core/data/encoder.h"
#include "core/data/fold_plan.h"
#include "core/data/profile.h"
#include "core/data/target.h"
#include "core/data/training_set.h"
#include "core/math/job.h"
#include "core/prepare/random_effects.h"
#include "core/prepare/token_ridge.h"

namespace gpserve {

// Of the predictors that have a heavy tail, or span many decades.
enum class Warps : uint8_t { kAsNeeded, kNone };

// A table, checked and made ready for the mathematics.
struct Prepared {
  Target target;
  TrainingRows rows;
  Encoder encoder;
  RowContextReader row_contexts;
  std::vector<ColumnProfile> profiles;  // of the predictors
  ProfiledRows profiled_rows;
  TrainingSet set;
  std::vector<std::string> trending;  // the periodic columns that keep their trend
  bool method_is_open = false;        // as LeavesMethodOpen
  FitSummary summary;                 // all that is known before fitting, with the method chosen

  // The effects may end with those of the groups, which are no features and have no name here.
  std::vector<std::string> columns_with_effects;
  std::optional<RandomEffects> effects;
  std::map<std::string, TokenRidge> token_ridges;  // of the columns whose tokens have features
  std::map<std::string, Column> familiarities;  // of each row of a text, by which drift is judged
  std::vector<Piece> origins;                   // of the set's rows among `rows`
  Vector keys;                                  // of the first of `rows`, as Encoder::KeyOf

  Index classes() const { return target.labels ? std::ssize(target.labels->labels()) : 0; }
  // For each row of the table, whether it is one of `rows`.
  std::vector<bool> InTraining() const;
  const std::string& NameOfFeature(Index feature) const;
  ColumnSummary& SummaryOf(const std::string& name);
  // Leaves out every column but those whose features these are, in order, and says why.
  void KeepOnly(const std::vector<Index>& features, std::string_view reason);

  // Deals each row of the set that stands for several observations out into several, and shuffles
  // them.
  void Unmerge(Random& random);

  // The rows that a fold learns from, and those that it scores, with all that was learned from the
  // targets learned again. What the first has not seen is unknown in the second: a level's features
  // are NaN, and a group is new.
  std::pair<TrainingSet, TrainingSet> Split(const FoldPlan& plan, int fold, Job& job) const;
};

// `memory_bytes` is what the whole fit may take, or 0.
absl::StatusOr<Prepared> Prepare(const Table& table, std::string_view target,
                                 const FitOptions& options, size_t memory_bytes, Job& job,
                                 Warps warps = Warps::kAsNeeded);

// The steps of that, in order.

// Whether a column names the groups of a panel. Its later rows are of known groups, so it is a
// predictor too, which an asked table may lack.
inline bool PredictsByGroup(const FitOptions& options, const std::string& column) {
  return !options.time.empty() && options.task != Task::kRegress && options.NamesGroups(column);
}

// In core/prepare/features.cc. The first learns the encoder, and returns the columns that are to
// get random effects. The second fills in the set.
struct ManyLevels {
  std::vector<size_t> places;  // among the summary's columns
  std::vector<Levels> levels;
};
absl::StatusOr<ManyLevels> LearnEncodings(const Columns& predictors, Warps warps, Job& job,
                                          Prepared& prepared);
absl::Status MakeFeatures(const Table& table, ManyLevels many, Job& job, Prepared& prepared);
// In core/prepare/row_structure.cc. It gives the set its structure: what the options state, and the
// times and the groups that the rows show. Each cycle that it finds gets features, by AddEncoding.
absl::Status FindStructure(const Table& table, const Columns& predictors, Job& job,
                           Prepared& prepared);
// The first rows get the features `held_out`, and not the encoding's.
absl::Status AddEncoding(const Table& table, const std::string& column,
                         const std::shared_ptr<const ColumnEncoding>& encoding, Job& job,
                         Prepared& prepared, const FloatMatrix& held_out = {});

// In core/prepare/token_features.cc, for MakeFeatures. `folds` has each row's, and `groups` is
// empty unless they are named.
absl::Status AddTexts(const Table& table, const Column& groups, const std::vector<int>& folds,
                      Job& job, Prepared& prepared);
absl::Status AddPairs(const Table& table, const std::vector<int>& folds, Job& job,
                      Prepared& prepared);

// In core/prepare/serial_order.cc. Whether rows that are near in the table are alike in the target,
// beyond what their features and any sorting explain.
bool IsSerial(const Table& table, const Prepared& prepared);
// In core/prepare/features.cc again.
void RestrainCounters(Prepared& prepared);

// In core/prepare/leaks.cc. Warns if some columns of numbers add or multiply up to the target.
void WarnOfIdentity(const Columns& predictors, Prepared& prepared);

}  // namespace gpserve
