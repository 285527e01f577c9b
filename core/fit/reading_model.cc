#include "core/fit/reading_model.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/api/guarded.h"
#include "core/data/cells.h"
#include "core/data/errors.h"
#include "core/reading/non_data_rows.h"
#include "core/text/dates.h"

namespace gpserve {
namespace {

// The columns that a model reads of each row.
std::vector<std::string> InputsOf(const InputSpace& inputs) {
  const RowContextReader& row_contexts = inputs.row_contexts();
  std::vector<std::string> names = row_contexts.group_columns;
  names.insert(names.end(), {row_contexts.time, row_contexts.exposure});
  for (size_t k = 0; k < inputs.encoder().columns(); ++k)
    names.push_back(inputs.encoder().name_of_column(k));
  return names;
}

// A model that was stored without its reading knows only which of its columns are numbers.
Reading GuessReading(const Predictive& model, const std::string& target) {
  Reading reading;
  const auto add = [&](const std::string& name, bool categorical) {
    if (std::ranges::count(reading.names, name) > 0) return;
    reading.names.push_back(name);
    reading.styles.push_back({categorical ? CellStyle::kCategory : CellStyle::kAnyNumber});
  };
  const Encoder& encoder = model.inputs().encoder();
  for (size_t k = 0; k < encoder.columns(); ++k)
    add(encoder.name_of_column(k), encoder.is_categorical(k));
  add(target, model.classes() != nullptr);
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
  ReadingModel(std::shared_ptr<const Predictive> inner, std::string target,
               std::optional<Reading> stored, std::optional<Record> history)
      : inner_(std::move(inner)),
        target_(std::move(target)),
        stored_(std::move(stored)),
        history_(std::move(history)) {
    const Reading all = stored_ ? *stored_ : GuessReading(*inner_, target_);
    std::vector<std::string> names = InputsOf(inner_->inputs());
    of_inputs_ = all.Only(names);
    names.push_back(inner_->inputs().row_contexts().count);
    of_observations_ = all.Only(names);
    names.insert(names.end(), {target_, inner_->inputs().row_contexts().censored});
    of_outcomes_ = all.Only(names);
  }

  Signature signature() const override {
    Signature names = inner_->signature();
    names.target = target_;
    return names;
  }

  absl::StatusOr<ClassAnswer> PredictProba(const Table& rows,
                                           const ClassQuery& query) const override {
    return AfterReading(of_inputs_, rows, query.first_row,
                        [&](const Table& read) { return inner_->PredictProba(read, query); });
  }

  absl::StatusOr<DensityAnswer> ConditionalDensity(const Table& rows,
                                                   const DensityQuery& query) const override {
    if (!query.y_from_table || inner_->classes() != nullptr)
      return AfterReading(of_inputs_, rows, query.first_row, [&](const Table& read) {
        return inner_->ConditionalDensity(read, query);
      });
    if (!query.y.empty())
      return absl::InvalidArgumentError("give y, or y_from_table, but not both");
    return AfterReading(of_outcomes_, rows, query.first_row,
                        [&](const Table& read) -> absl::StatusOr<DensityAnswer> {
                          GPSERVE_ASSIGN_OR_RETURN(const Column* target, read.Find(target_));
                          DensityQuery with_y = query;
                          with_y.y = target->numbers;
                          return inner_->ConditionalDensity(read, with_y);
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
          GPSERVE_ASSIGN_OR_RETURN(SuggestAnswer answer, inner_->Suggest(read, own));
          for (Column& column : answer.settings) WriteAnyDates(column);
          return answer;
        });
  }

  absl::StatusOr<Explanation> Explain(const Table& rows, const ExplainQuery& query) const override {
    return AfterReading(of_inputs_, rows, query.first_row,
                        [&](const Table& read) { return inner_->Explain(read, query); });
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
    GPSERVE_ASSIGN_OR_RETURN(auto evaluator, inner_->Evaluate(own));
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
        if (column.name == target_ && inner_->classes() != nullptr) Label(column);
        if (!column.name.empty() && column.name == inner_->inputs().row_contexts().censored)
          column = AsFlags(column);
      }
      return Table::Create(std::move(columns), rows.rows());
    });
  }

  Record Save() const override { return WithOwnParts(inner_->Save()); }

 private:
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
  void Label(Column& column) const {
    const Categories& classes = *inner_->classes();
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

  std::shared_ptr<const Predictive> inner_;
  std::string target_;
  std::optional<Reading> stored_;
  std::optional<Record> history_;
  Reading of_inputs_;
  Reading of_observations_;  // those, and any counts
  Reading of_outcomes_;      // those, the target, and any marks of censoring
};

}  // namespace

std::shared_ptr<const Model> WithReading(std::shared_ptr<const Predictive> inner,
                                         const std::string& target, std::optional<Reading> reading,
                                         std::optional<Record> history) {
  return std::make_shared<ReadingModel>(std::move(inner), target, std::move(reading),
                                        std::move(history));
}

}  // namespace gpserve
