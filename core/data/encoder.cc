#include "core/data/encoder.h"

#include <algorithm>
#include <utility>

#include "core/api/limits.h"
#include "core/data/errors.h"

namespace gpserve {
namespace {

// Many distinct numbers and the odd word are a numeric column with a typo, not categories.
absl::Status CheckForStrayWord(const Column& column, const Categories& categories) {
  constexpr size_t kFewCodes = 20;
  const auto is_word = [](const std::string& text) { return !text.empty() && !ParseNumber(text); };
  const auto words = static_cast<size_t>(std::ranges::count_if(categories.labels(), is_word));
  if (words == 0 || categories.size() <= kFewCodes || words * 10 > categories.size()) {
    return absl::OkStatus();
  }
  const auto stray = std::ranges::find_if(column.text, is_word);
  return CellError(column.name, static_cast<size_t>(stray - column.text.begin()),
                   Quoted(*stray) +
                       " is among numbers; correct it or leave it missing, and send "
                       "numbers, or declare the column categorical");
}

bool IsIdentifier(const Column& column, const Categories& categories, const TrainingRows& rows) {
  const auto filled =
      std::ranges::count_if(rows.index, [&](uint32_t row) { return !column.text[row].empty(); });
  return categories.size() == static_cast<size_t>(filled) && 2 * categories.size() > rows.used &&
         categories.size() > 2;
}

}  // namespace

absl::StatusOr<ColumnSummary> Encoder::Learn(const Column& column, const TrainingRows& rows,
                                             const Responses& responses,
                                             const FitOptions& options) {
  ColumnSummary summary{.name = column.name};
  const bool declared = std::ranges::count(options.categorical, column.name) > 0;
  const auto period = options.periodic.find(column.name);
  if (period != options.periodic.end() || (!declared && !column.is_text())) {
    GPSERVE_ASSIGN_OR_RETURN(const Numbers numbers, Numbers::Of(column));
    // A linear mean must be linear in the column itself.
    const std::optional<Inputs> inputs =
        options.mean == Mean::kLinear ? std::nullopt : std::optional(options.inputs);
    Add(column.name, period != options.periodic.end()
                         ? LearnPeriodic(numbers.values(), rows, period->second, summary)
                         : LearnNumeric(numbers.values(), rows, inputs, summary));
    return summary;
  }

  std::vector<bool> keep(column.size());
  for (const uint32_t row : rows.index) keep[row] = true;
  Categories categories = Categories::Learn(column, keep);
  if (!declared) {
    GPSERVE_RETURN_IF_ERROR(CheckForStrayWord(column, categories));
    if (IsIdentifier(column, categories, rows)) {
      summary.note = "every value is different, like an identifier";
      return summary;
    }
  }
  GPSERVE_RETURN_IF_ERROR(CheckLimit("categories in column " + Quoted(column.name),
                                     categories.size(), limits::kCategories));
  Add(column.name, LearnCategorical(column, std::move(categories), rows, responses, summary));
  return summary;
}

void Encoder::Add(std::string name, std::unique_ptr<ColumnEncoding> encoding) {
  if (encoding == nullptr) return;
  const size_t first = width();
  const size_t added = encoding->width();
  column_of_feature_.resize(first + added, predictors_.size());
  predictors_.push_back({std::move(name), std::move(encoding), first, added});
}

absl::StatusOr<Encoder::Cells> Encoder::Read(const Table& table, uint64_t first_row) const {
  Cells cells;
  cells.reserve(predictors_.size());
  // Tables usually keep the order of training, so a wide one is matched in a single pass.
  auto next = table.columns().begin();
  for (const Predictor& predictor : predictors_) {
    next = std::ranges::find(next, table.columns().end(), predictor.name, &Column::name);
    if (next == table.columns().end()) {
      GPSERVE_ASSIGN_OR_RETURN(const Column* column, table.Find(predictor.name));
      next = table.columns().begin() + (column - table.columns().data());
    }
    GPSERVE_ASSIGN_OR_RETURN(Numbers numbers, predictor.encoding->Read(*next, first_row));
    cells.push_back(std::move(numbers));
  }
  return cells;
}

UnseenCategories Encoder::CountUnseen(const Cells& cells) const {
  UnseenCategories unseen;
  for (size_t j = 0; j < predictors_.size(); ++j) {
    if (!predictors_[j].encoding->is_categorical()) continue;
    if (const auto count = std::ranges::count(cells[j].values(), Categories::kUnseen); count > 0) {
      unseen[predictors_[j].name] = static_cast<size_t>(count);
    }
  }
  return unseen;
}

double Encoder::Write(const Cells& cells, size_t row, std::span<float> features) const {
  double strangeness = 0;
  for (size_t j = 0; j < predictors_.size(); ++j) {
    const Predictor& predictor = predictors_[j];
    strangeness += predictor.encoding->Write(
        cells[j].values()[row], features.subspan(predictor.first_feature, predictor.width));
  }
  return strangeness;
}

void Encoder::WriteForTraining(const Cells& cells, const TrainingRows& rows, size_t training_row,
                               std::span<float> features) const {
  for (size_t j = 0; j < predictors_.size(); ++j) {
    const Predictor& predictor = predictors_[j];
    predictor.encoding->WriteForTraining(
        training_row, cells[j].values()[rows.index[training_row]],
        features.subspan(predictor.first_feature, predictor.width));
  }
}

Encoder::Encoder(RecordReader saved) {
  for (const RecordReader& column : saved.Children("columns")) {
    Add(column.Text("name"),
        column.Has("categories") ? LoadCategorical(column) : LoadNumeric(column));
  }
}

Record Encoder::Save() const {
  Record record;
  for (const Predictor& predictor : predictors_)
    Put(record.children["columns"].emplace_back(predictor.encoding->Save()), "name",
        predictor.name);
  return record;
}

}  // namespace gpserve
