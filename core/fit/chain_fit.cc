#include "core/fit/chain_fit.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "core/api/guarded.h"
#include "core/data/errors.h"
#include "core/fit/joint_summary.h"
#include "core/fit/tasks.h"
#include "core/joint/particles.h"

namespace gpserve {
namespace {

constexpr size_t kResidualFolds = 4;
// A fold of fewer would give residuals that are mostly its own errors.
constexpr size_t kFewestRowsForResiduals = 60;
constexpr size_t kRowsOfAFold = 20'000;  // the most that it learns from
constexpr size_t kKeptRuns = 1024;

struct FittedTarget {
  std::shared_ptr<const Predictive> model;
  FitSummary summary;
};

// A hash of each row's cells in some columns.
std::vector<double> KeysOf(const Table& table, std::vector<std::string> columns) {
  return RowContextReader{.group_columns = std::move(columns)}.GroupKeys(table).numbers;
}

std::vector<std::string> ColumnsUsed(const FitSummary& summary) {
  std::vector<std::string> names;
  for (const ColumnSummary& column : summary.columns) {
    if (column.kind != ColumnKind::kIgnored) names.push_back(column.name);
  }
  std::ranges::sort(names);
  return names;
}

// Those that have the targets, and some weight.
std::vector<size_t> RowsLearned(const Table& table, const std::vector<std::string>& targets,
                                const FitOptions& options) {
  std::vector<size_t> rows = Iota<size_t>(table.rows());
  for (const Column& column : table.columns()) {
    const bool weighs = column.name == options.weight || column.name == options.count;
    if (!weighs && std::ranges::count(targets, column.name) == 0) continue;
    std::erase_if(rows, [&](size_t row) {
      if (column.is_text()) return column.text[row].empty();
      return weighs ? column.numbers[row] == 0 : std::isnan(column.numbers[row]);
    });
  }
  return rows;
}

// Equal rows stay together. Times and groups do not: what their rows share would stay in the
// residuals, and later links would come to rely on it there.
std::vector<size_t> FoldsOf(const Table& rows, const FitSummary& summary) {
  std::vector<std::string> columns = ColumnsUsed(summary);
  columns.insert(columns.end(), summary.group_columns.begin(), summary.group_columns.end());
  columns.push_back(summary.target);
  std::vector<size_t> folds;
  for (const double key : KeysOf(rows, columns))
    folds.push_back(Random(summary.options.seed, static_cast<uint64_t>(key)).Below(kResidualFolds));
  return folds;
}

// What one model gains over another on held-out rows.
struct HeldOutGain {
  double like_training;
  double reported;  // on later rows or new groups, if both were judged on those

  HeldOutGain(const FitSummary& before, const FitSummary& after) {
    const auto loss = [](const FitSummary& summary) {
      return summary.like_training_loss.value_or(
          summary.known_group_loss.value_or(summary.held_out_loss));
    };
    const bool alike =
        before.like_training_loss.has_value() == after.like_training_loss.has_value() &&
        before.known_group_loss.has_value() == after.known_group_loss.has_value();
    like_training = loss(before) - loss(after);
    reported = alike ? before.held_out_loss - after.held_out_loss : like_training;
  }
};

class ChainFit {
 public:
  ChainFit(JointTable& table, size_t memory_bytes, Job& job)
      : table_(table),
        rows_(table.read.table),
        memory_bytes_(memory_bytes),
        job_(job),
        fits_left_((3 * std::ssize(table.targets)) - 2) {}

  absl::StatusOr<FittedChain> Run() && {
    for (size_t k = 0; k < table_.targets.size(); ++k) GPSERVE_RETURN_IF_ERROR(AddLink(k));
    GPSERVE_RETURN_IF_ERROR(KeepRuns());
    return FittedChain{std::move(chain_),
                       JointSummary(table_, std::move(alone_), std::move(conditionals_), gain_)};
  }

 private:
  bool IsTarget(const std::string& name) const {
    return std::ranges::count(table_.targets, name) > 0;
  }

  // The share of the time that is left which the next of the fits gets.
  double NextShare() { return 1 / static_cast<double>(fits_left_--); }

  absl::StatusOr<FittedTarget> FitOne(const Table& rows, const std::string& target,
                                      const FitOptions& options, double share) {
    const Job::Stage stage(job_, "fitting", share);
    GPSERVE_ASSIGN_OR_RETURN(Prepared prepared,
                             PrepareBest(rows, target, options, memory_bytes_, job_));
    std::shared_ptr<const Predictive> model = FitPrepared(prepared, options, job_);
    return FittedTarget{std::move(model), std::move(prepared.summary)};
  }

  absl::Status AddLink(size_t k) {
    const std::string& target = table_.targets[k];
    FitOptions options = table_.options[k];
    const double started = job_.Seconds();
    GPSERVE_ASSIGN_OR_RETURN(FittedTarget alone, FitOne(rows_, target, options, NextShare()));
    alone.summary.fit_seconds = job_.Seconds() - started;
    chain_.push_back({target, alone.model});
    options.task = alone.summary.options.task;
    if (k > 0) GPSERVE_RETURN_IF_ERROR(AddConditional(options, alone.summary));
    if (k + 1 < table_.targets.size()) GPSERVE_RETURN_IF_ERROR(PassOn(options, alone.summary));
    table_.read.target = target;
    table_.read.Tell(alone.summary);
    alone_.push_back(std::move(alone.summary));
    return absl::OkStatus();
  }

  absl::Status AddConditional(FitOptions options, const FitSummary& alone) {
    for (const Column& column : passed_on_) {
      std::erase(options.ignore, column.name);
      if (column.is_text()) options.categorical.push_back(column.name);
    }
    const Table rows = WithColumns(rows_, passed_on_);
    GPSERVE_ASSIGN_OR_RETURN(FittedTarget conditional,
                             FitOne(rows, alone.target, options, NextShare()));
    // A training row that is asked about again has other residuals, so it would not be recalled.
    if (conditional.model->inputs().remembers_rows()) {
      const size_t ignored = options.ignore.size();
      for (const Column& column : passed_on_) {
        if (!IsTarget(column.name)) options.ignore.push_back(column.name);
      }
      if (options.ignore.size() > ignored) {
        GPSERVE_ASSIGN_OR_RETURN(conditional, FitOne(rows, alone.target, options,
                                                     1 / static_cast<double>(fits_left_ + 1)));
      }
    }
    const HeldOutGain gain(alone, conditional.summary);
    if (!(gain.like_training + gain.reported > 0)) return absl::OkStatus();
    chain_.back().conditional = conditional.model;
    gain_ += gain.reported;
    table_.read.target = alone.target;
    table_.read.Tell(conditional.summary);
    conditionals_.push_back(std::move(conditional.summary));
    return absl::OkStatus();
  }

  // Makes the columns in which later links see the latest target.
  absl::Status PassOn(const FitOptions& options, const FitSummary& alone) {
    const Job::Stage stage(job_, "fitting", NextShare());
    const ChainLink& link = chain_.back();
    const std::vector<size_t> learned = RowsLearned(rows_, {link.target}, options);
    const Table rows = rows_.WithRows(learned);
    GPSERVE_ASSIGN_OR_RETURN(const std::vector<double> own, link.alone->Targets(rows, 0));
    Vector values = Vector::Constant(static_cast<Index>(rows_.rows()), NAN);
    Vector residuals = values;
    values(learned) = ToVector(own);
    if (link.alone->classes() == nullptr && learned.size() >= kFewestRowsForResiduals) {
      GPSERVE_ASSIGN_OR_RETURN(residuals(learned), HeldOutResiduals(rows, own, options, alone));
    }
    std::ranges::move(link.ColumnsOf(values, residuals), std::back_inserter(passed_on_));
    return absl::OkStatus();
  }

  // A model's residuals on its own rows are smaller than on new ones, so these come from quick fits
  // in folds. They are blank where a fold has too few rows to fit.
  absl::StatusOr<Vector> HeldOutResiduals(const Table& rows, const std::vector<double>& values,
                                          FitOptions options, const FitSummary& alone) {
    options.effort = Effort::kLow;
    const std::vector<size_t> folds = FoldsOf(rows, alone);
    Vector residuals = Vector::Constant(std::ssize(values), NAN);
    for (size_t fold = 0; fold < kResidualFolds; ++fold) {
      std::vector<size_t> train;
      std::vector<size_t> test;
      for (size_t row = 0; row < folds.size(); ++row)
        (folds[row] == fold ? test : train).push_back(row);
      Random(options.seed, fold).Shuffle(train);
      train.resize(std::min(train.size(), kRowsOfAFold));
      std::ranges::sort(train);
      const auto fitted = Guarded([&] {
        return FitOne(rows.WithRows(train), alone.target, options,
                      1 / static_cast<double>(kResidualFolds - fold));
      });
      if (absl::IsCancelled(fitted.status())) return fitted.status();
      if (!fitted.ok()) continue;
      const Chain quick = {{alone.target, fitted->model}};
      Particles(quick, rows.WithRows(test), 1).ForEachNext([&](Index i, const Univariate& each) {
        job_.Checkpoint();
        const size_t row = test[static_cast<size_t>(i)];
        residuals[static_cast<Index>(row)] = ResidualOf(each, values[row]);
      });
    }
    return residuals;
  }

  // A sample of the distinct rows that have all the targets.
  absl::Status KeepRuns() {
    std::vector<size_t> rows = RowsLearned(rows_, table_.targets, table_.options.front());
    Random(table_.options.front().seed).Shuffle(rows);
    rows.resize(std::min(rows.size(), kKeptRuns));
    const std::vector<double> keys = KeysOf(rows_.WithRows(rows), table_.read.reading.names);
    std::set<double> seen;
    std::vector<size_t> distinct;
    for (size_t i = 0; i < rows.size(); ++i) {
      if (seen.insert(keys[i]).second) distinct.push_back(rows[i]);
    }
    // A wide table keeps fewer, as each model's own sample does.
    for (const ChainLink& link : chain_) {
      const InputSpace& inputs = link.alone->inputs();
      if (inputs.dimensions() > 0)
        distinct.resize(std::min(distinct.size(), static_cast<size_t>(inputs.sample().rows())));
    }
    for (ChainLink& link : chain_) {
      GPSERVE_ASSIGN_OR_RETURN(link.runs, link.alone->inputs().Encode(rows_.WithRows(distinct), 0));
    }
    return absl::OkStatus();
  }

  JointTable& table_;
  const Table& rows_;
  size_t memory_bytes_;
  Job& job_;
  std::ptrdiff_t fits_left_;
  Chain chain_;
  std::vector<Column> passed_on_;
  std::vector<FitSummary> alone_;
  std::vector<FitSummary> conditionals_;  // of those that were kept
  double gain_ = 0;                       // that they bring
};

}  // namespace

absl::StatusOr<FittedChain> FitChain(JointTable& table, size_t memory_bytes, Job& job) {
  return ChainFit(table, memory_bytes, job).Run();
}

}  // namespace gpserve
