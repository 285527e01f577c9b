#pragma once

#include <memory>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "server/runtime/loader.h"

namespace gpserve::server {

// One row's prediction and its target. For a class, the target is 1 or 0.
struct Outcome {
  double predicted = 0;
  double actual = 0;
};

// A random sample of bounded size, in which every observation has the same chance.
class OutcomeSample {
 public:
  void Add(Outcome outcome, double count);
  const std::vector<Outcome>& outcomes() const { return outcomes_; }

 private:
  std::vector<Outcome> outcomes_;
  double rate_ = 1;  // halved whenever the sample is full
  // NOLINTNEXTLINE(cert-msc32-c,cert-msc51-cpp): the same rows give the same page
  std::minstd_rand random_{1};
};

// What a report shows, beside what the fit found.
struct Findings {
  struct Effect {
    const v1::ColumnInfo* column;
    Column values;
    std::vector<Dependence> dependences;  // of each class that is shown, or of the number
  };

  std::vector<Effect> effects = {};
  // The rest needs rows, and all but the drift needs their targets.
  size_t rows = 0;
  std::optional<DriftReport> drift = {};
  std::string why_no_drift = {};
  std::optional<Evaluation> evaluation = {};
  std::vector<std::string> labels = {};  // of the classes that are shown
  // A sample of the observations, for each of those classes or for the number.
  std::vector<std::vector<Outcome>> outcomes = {};
};

// Gathers findings from any number of rows, in bounded memory. The model must outlive it.
class FindingsBuilder {
 public:
  FindingsBuilder(const LoadedModel& served, const std::vector<ColumnSummary>& columns);

  absl::Status Add(const Table& rows);
  absl::StatusOr<Findings> Result() const;

 private:
  absl::Status AddOutcomes(const Table& rows, const Column& targets);
  absl::StatusOr<std::vector<Findings::Effect>> Effects() const;

  const LoadedModel& served_;
  std::vector<size_t> classes_;  // that are shown
  absl::StatusOr<std::unique_ptr<DriftMonitor>> monitor_;
  std::unique_ptr<Evaluator> evaluator_;
  std::vector<OutcomeSample> samples_;
  std::vector<Outcome> last_row_;  // It joins the samples only once it is known to be data.
  double last_count_ = 0;
  size_t rows_ = 0;
  size_t scored_ = 0;
};

// The predictors, most relevant first.
std::vector<const v1::ColumnInfo*> ByRelevance(const v1::ModelInfo& model);

}  // namespace gpserve::server
