#include "core/fit/reading_model.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/api/guarded.h"
#include "core/data/cells.h"
#include "core/data/errors.h"
#include "core/joint/joint_model.h"
#include "core/reading/non_data_rows.h"
#include "core/text/dates.h"

namespace gpserve {
namespace {

// A model that was stored without its reading knows only which of its columns are numbers.
Reading GuessReading(const ChainLink& only) {
  const Predictive& model = *only.alone;
  Reading reading;
  const auto add = [&](const std::string& name, bool categorical) {
    if (std::ranges::count(reading.names, name) > 0) return;
    reading.names.push_back(name);
    reading.styles.push_back({categorical ? CellStyle::kCategory : CellStyle::kAnyNumber});
  };
  const Encoder& encoder = model.inputs().encoder();
  for (size_t k = 0; k < encoder.columns(); ++k)
    add(encoder.name_of_column(k), encoder.is_categorical(k));
  add(only.target, model.classes() != nullptr);
  return reading;
}

// Returns ask(the rows, once they are read).
template <typename Ask>
auto AfterReading(const Reading& reading, const Table& rows, uint64_t first_row, const Ask& ask) {
  return Guarded([&]() -> decltype(ask(rows)) {
    if (reading.IsNeedless(rows)) return ask(rows);
    GPSERVE_ASSIGN_OR_RETURN(const Table read, reading.Apply(rows, first_row));
    return ask(read);
  });
}

// An Evaluator or a DriftMonitor that reads the rows for another.
template <typename Judge>
class ReadingJudge final : public Judge {
 public:
  ReadingJudge(Reading reading, std::unique_ptr<Judge> inner)
      : reading_(std::move(reading)), inner_(std::move(inner)) {}

  absl::Status Add(const Table& rows) override {
    const uint64_t first_row = std::exchange(seen_, seen_ + rows.rows());
    return AfterReading(reading_, rows, first_row,
                        [&](const Table& read) { return inner_->Add(read); });
  }

  decltype(std::declval<Judge>().Result()) Result() const override { return inner_->Result(); }

 private:
  Reading reading_;
  std::unique_ptr<Judge> inner_;
  uint64_t seen_ = 0;
};

// Scores all the rows but a last one of sums, which a fit would leave out too.
class SumsSkipper final : public Evaluator {
 public:
  explicit SumsSkipper(std::unique_ptr<Evaluator> inner) : inner_(std::move(inner)) {}

  absl::Status Add(const Table& rows) override {
    if (rows.rows() == 0) return absl::OkStatus();
    if (held_back_) GPSERVE_RETURN_IF_ERROR(inner_->Add(*std::exchange(held_back_, std::nullopt)));
    if (!sums_.AddAndCheckLast(rows)) return inner_->Add(rows);
    std::vector<size_t> others(rows.rows() - 1);
    std::iota(others.begin(), others.end(), 0);
    held_back_ = rows.WithRows({others.size()});
    return inner_->Add(rows.WithRows(others));
  }

  absl::StatusOr<Evaluation> Result() const override {
    GPSERVE_ASSIGN_OR_RETURN(Evaluation evaluation, inner_->Result());
    if (held_back_) ++evaluation.dropped_rows;
    return evaluation;
  }

 private:
  std::unique_ptr<Evaluator> inner_;
  RunningSums sums_;
  std::optional<Table> held_back_;  // It is data after all if more rows follow it.
};

// Gives the ranges their columns' names, and turns what they list for numbers into plain ones.
absl::Status ReadRanges(const Reading& reading, Notation notation,
                        std::vector<SearchRange>& ranges) {
  std::vector<Column> named;
  for (const SearchRange& range : ranges) named.push_back({range.column});
  // Lists are typed, or come from a program, whatever the training file's decimal mark was.
  if (notation.decimal_mark.empty()) notation.decimal_mark.push_back('.');
  for (size_t k = 0; const std::ptrdiff_t place : MatchNames(reading.names, named)) {
    const std::string& name = reading.names[k++];
    if (place < 0) continue;
    SearchRange& range = ranges[static_cast<size_t>(place)];
    range.column = name;
    if (range.categories.empty()) continue;
    GPSERVE_ASSIGN_OR_RETURN(
        const Table listed,
        Table::Create({Column{.name = name, .text = range.categories}}, 0, notation));
    GPSERVE_ASSIGN_OR_RETURN(const Table read, reading.Only({name}).Apply(listed, 0));
    std::ranges::transform(
        read.columns().front().numbers, range.categories.begin(),
        [](double value) { return std::isnan(value) ? std::string() : FormatNumber(value); });
  }
  return absl::OkStatus();
}

class ReadingModel final : public Model {
 public:
  ReadingModel(Chain chain, const Reading& all, std::optional<Reading> stored,
               std::optional<Record> history)
      : targets_(TargetsOf(chain)),
        joint_(std::move(chain), all.Only(targets_)),
        inner_(targets_.size() > 1 ? static_cast<const Model*>(&joint_) : &first()),
        stored_(std::move(stored)),
        history_(std::move(history)) {
    std::vector<std::string> names = joint_.Inputs();
    of_inputs_ = all.Only(names);
    names.push_back(first().inputs().row_contexts().count);
    of_observations_ = all.Only(names);
    names.insert(names.end(), targets_.begin(), targets_.end());
    names.push_back(first().inputs().row_contexts().censored);
    of_outcomes_ = all.Only(names);
  }

  Signature signature() const override {
    Signature names = inner_->signature();
    if (targets_.size() == 1) names.target = targets_.front();
    return names;
  }

  absl::StatusOr<ClassAnswer> PredictProba(const Table& rows,
                                           const ClassQuery& query) const override {
    return AfterReading(of_inputs_, rows, query.first_row, [&](const Table& read) {
      return WithEvent(inner_->PredictProba(read, query), read,
                       {.first_row = query.first_row, .event = query.event});
    });
  }

  absl::StatusOr<DensityAnswer> ConditionalDensity(const Table& rows,
                                                   const DensityQuery& query) const override {
    const bool several = targets_.size() > 1;
    const bool takes_y = query.y_from_table && (several || first().classes() == nullptr);
    GPSERVE_RETURN_IF_ERROR(Enforce({
        {takes_y && !query.y.empty(), "give y, or y_from_table, but not both"},
        {!several && !query.given.empty(),
         "given is only for a model of several targets; leave it out"},
    }));
    const Reading& reading = takes_y || !query.given.empty() ? of_outcomes_ : of_inputs_;
    return AfterReading(
        reading, rows, query.first_row, [&](const Table& read) -> absl::StatusOr<DensityAnswer> {
          if (!takes_y || several)
            return WithEvent(inner_->ConditionalDensity(read, query), read, query);
          GPSERVE_ASSIGN_OR_RETURN(const Column* target, read.Find(targets_.front()));
          DensityQuery with_y = query;
          with_y.y = target->numbers;
          return WithEvent(inner_->ConditionalDensity(read, with_y), read, query);
        });
  }

  absl::StatusOr<SuggestAnswer> Suggest(const Table& candidates,
                                        const SuggestQuery& query) const override {
    return AfterReading(
        of_inputs_, candidates, 0, [&](const Table& read) -> absl::StatusOr<SuggestAnswer> {
          GPSERVE_ASSIGN_OR_RETURN(const Table given,
                                   Table::Create(query.pending, 0, query.pending_notation));
          GPSERVE_ASSIGN_OR_RETURN(const Table pending, of_inputs_.Apply(given, 0));
          SuggestQuery own = query;
          own.pending = pending.columns();
          GPSERVE_RETURN_IF_ERROR(ReadRanges(of_inputs_, candidates.notation(), own.ranges));
          GPSERVE_ASSIGN_OR_RETURN(
              SuggestAnswer answer,
              Asked(!query.goals.empty() || !query.require.empty()).Suggest(read, own));
          for (Column& column : answer.settings) WriteAnyDates(column);
          return answer;
        });
  }

  absl::StatusOr<Explanation> Explain(const Table& rows, const ExplainQuery& query) const override {
    return AfterReading(of_inputs_, rows, query.first_row, [&](const Table& read) {
      return Asked(!query.target.empty()).Explain(read, query);
    });
  }

  absl::StatusOr<std::vector<double>> LogScores(const Table& rows,
                                                uint64_t first_row) const override {
    return AfterReading(of_outcomes_, rows, first_row,
                        [&](const Table& read) { return inner_->LogScores(read, first_row); });
  }

  absl::StatusOr<std::vector<RowScore>> RowScores(const Table& rows,
                                                  uint64_t first_row) const override {
    return AfterReading(of_outcomes_, rows, first_row,
                        [&](const Table& read) { return inner_->RowScores(read, first_row); });
  }

  absl::StatusOr<Calibrated> Calibrate(const Table& rows) const override {
    return AfterReading(of_outcomes_, rows, 0, [&](Table read) -> absl::StatusOr<Calibrated> {
      std::vector<std::string> warnings;
      DropNonDataRows(std::vector<bool>(read.rows()), read, warnings);
      GPSERVE_ASSIGN_OR_RETURN(Calibrated calibrated, inner_->Calibrate(read));
      return Calibrated{WithOwnParts(std::move(calibrated.record)), calibrated.summary};
    });
  }

  absl::StatusOr<std::vector<double>> Counts(const Table& rows, uint64_t first_row) const override {
    return AfterReading(of_observations_, rows, first_row,
                        [&](const Table& read) { return inner_->Counts(read, first_row); });
  }

  absl::StatusOr<std::unique_ptr<Evaluator>> Evaluate(const EvaluationQuery& query) const override {
    Reading reading = of_outcomes_;
    EvaluationQuery own = query;
    if (!own.by.empty()) own.by = reading.Include(own.by);
    GPSERVE_ASSIGN_OR_RETURN(auto evaluator, Asked(!query.target.empty()).Evaluate(own));
    return std::make_unique<ReadingJudge<Evaluator>>(
        std::move(reading), std::make_unique<SumsSkipper>(std::move(evaluator)));
  }

  absl::StatusOr<std::unique_ptr<DriftMonitor>> WatchDrift(
      const std::vector<ColumnSummary>& columns) const override {
    GPSERVE_ASSIGN_OR_RETURN(auto monitor, inner_->WatchDrift(columns));
    return std::make_unique<ReadingJudge<DriftMonitor>>(of_observations_, std::move(monitor));
  }

  absl::StatusOr<std::vector<Dependence>> DependenceOn(const Column& values) const override {
    return inner_->DependenceOn(values);
  }

  absl::StatusOr<Table> Read(const Table& rows, uint64_t first_row) const override {
    return Guarded([&]() -> absl::StatusOr<Table> {
      GPSERVE_ASSIGN_OR_RETURN(Table read, of_outcomes_.Apply(rows, first_row));
      std::vector<Column> columns = std::move(read).TakeColumns();
      for (Column& column : columns) {
        for (const ChainLink& link : joint_.chain()) {
          if (column.name == link.target && link.alone->classes() != nullptr)
            Label(*link.alone->classes(), column);
        }
        if (!column.name.empty() && column.name == first().inputs().row_contexts().censored)
          column = AsFlags(column);
      }
      return Table::Create(std::move(columns), rows.rows());
    });
  }

  Record Save() const override { return WithOwnParts(inner_->Save()); }

 private:
  const Predictive& first() const { return *joint_.chain().front().alone; }
  // Only the chain knows the targets by name.
  const Model& Asked(bool names_targets) const { return names_targets ? joint_ : *inner_; }

  template <typename Answer>
  absl::StatusOr<Answer> WithEvent(absl::StatusOr<Answer> answer, const Table& read,
                                   const DensityQuery& query) const {
    if (!answer.ok() || query.event.empty()) return answer;
    GPSERVE_ASSIGN_OR_RETURN(answer->event_probability, joint_.EventProbabilities(read, query));
    return answer;
  }

  Record WithOwnParts(Record record) const {
    Put(record, "reading", stored_);
    if (history_) record.children["history"] = {*history_};
    return record;
  }

  static Column AsFlags(const Column& marks) {
    Column flags{marks.name};
    for (size_t row = 0; row < marks.size(); ++row) {
      const std::optional<bool> flag = FlagAt(marks, row);
      flags.numbers.push_back(flag ? static_cast<double>(*flag) : NAN);
    }
    return flags;
  }

  // One that is not a class becomes empty.
  static void Label(const Categories& classes, Column& column) {
    Column labels{column.name};
    for (const double code : classes.Codes(column))
      labels.text.push_back(code >= 0 ? classes.labels()[static_cast<size_t>(code)] : "");
    column = std::move(labels);
  }

  void WriteAnyDates(Column& column) const {
    const Reading own = of_inputs_.Only({column.name});
    if (own.styles.empty() || own.styles.front().kind != CellStyle::kDate) return;
    for (std::string& listed : column.text) {
      if (const std::optional<double> days = ParseNumber(listed)) listed = FormatDate(*days);
    }
    for (const double days : std::exchange(column.numbers, {}))
      column.text.push_back(FormatDate(days));
  }

  std::vector<std::string> targets_;
  JointModel joint_;
  const Model* inner_;  // that, or its only link
  std::optional<Reading> stored_;
  std::optional<Record> history_;
  Reading of_inputs_;
  Reading of_observations_;  // those, and any counts
  Reading of_outcomes_;      // those, the targets, and any marks of censoring
};

}  // namespace

std::shared_ptr<const Model> WithReading(Chain chain, std::optional<Reading> reading,
                                         std::optional<Record> history) {
  const Reading all = reading ? *reading : GuessReading(chain.front());
  return std::make_shared<ReadingModel>(std::move(chain), all, std::move(reading),
                                        std::move(history));
}

}  // namespace gpserve
