#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/api/summary.h"
#include "core/math/job.h"
#include "core/reading/reading.h"

namespace gpserve {

// A training table whose text has been read: each column holds numbers, or categories.
struct Interpretation {
  // Decides for each column as a whole, and reports all the faulty ones at once.
  static absl::StatusOr<Interpretation> Of(Table table, std::string target, FitOptions options,
                                           Job& job);

  // The same for a table that `earlier` has read already, and whose ignored columns are gone.
  static absl::StatusOr<Interpretation> Again(Table table, std::string target, FitOptions options,
                                              const Reading& earlier, Job& job);

  // Adds what it found to the summary of the fit.
  void Tell(FitSummary& summary) const;

  Table table;
  std::string target;  // this and the options spell each name as the table does
  FitOptions options;
  Reading reading = {};
  std::map<std::string, std::string> notes = {};  // by column
  std::vector<std::string> warnings = {};
};

}  // namespace gpserve
