#include "core/fit/history.h"

#include <cmath>
#include <set>

#include "absl/container/flat_hash_map.h"

namespace gpserve {
namespace {

// A record holds only finite numbers, so blanks are listed. Each text is stored once.
Record SaveColumn(const Column& column) {
  Record record = RecordOf("name", column.name);
  if (column.is_text()) {
    absl::flat_hash_map<std::string_view, double> codes;
    std::vector<std::string>& texts = record.texts["texts"];
    std::vector<double>& cells = record.doubles["cells"];
    for (const std::string& cell : column.text) {
      const auto [entry, added] = codes.try_emplace(cell, texts.size());
      if (added) texts.push_back(cell);
      cells.push_back(entry->second);
    }
    return record;
  }
  std::vector<double>& blanks = record.doubles["blanks"];
  for (size_t row = 0; double& cell : record.doubles["cells"] = column.numbers) {
    if (!std::isfinite(cell)) {
      blanks.push_back(static_cast<double>(row));
      cell = 0;
    }
    ++row;
  }
  return record;
}

size_t IndexBelow(double value, size_t end) {
  RecordReader::Require(value >= 0 && value < static_cast<double>(end), "cells");
  return static_cast<size_t>(value);
}

Column LoadColumn(RecordReader saved) {
  Column column{saved.Text("name")};
  if (saved.Has("texts")) {
    const std::vector<std::string>& texts = saved.Texts("texts");
    for (const double code : saved.Array("cells"))
      column.text.push_back(texts[IndexBelow(code, texts.size())]);
  } else {
    column.numbers = saved.Array("cells");
    for (const double row : saved.Array("blanks"))
      column.numbers[IndexBelow(row, column.size())] = NAN;
  }
  return column;
}

}  // namespace

void History::Check(RecordReader saved, const std::vector<std::string>& names) {
  std::set<std::string> wanted(names.begin(), names.end());
  size_t rows = RecordReader::kAnySize;
  for (const RecordReader& column : saved.Children("columns")) {
    RecordReader::Require(wanted.erase(column.Text("name")) == 1, "columns");
    rows = column.Array("cells", rows).size();
    const bool is_text = column.Has("texts");
    const size_t end = is_text ? column.Texts("texts").size() : rows;
    for (const double index : column.Array(is_text ? "cells" : "blanks")) IndexBelow(index, end);
  }
  RecordReader::Require(wanted.empty() && rows > 0, "columns");
  for (const RecordReader& kernel : saved.Children("lessons"))
    WarmStart::LearnedKernel::Load(kernel);
}

History History::Load(RecordReader saved) {
  std::vector<Column> columns;
  for (const RecordReader& column : saved.Children("columns"))
    columns.push_back(LoadColumn(column));
  absl::StatusOr<Table> table = Table::Create(std::move(columns));
  RecordReader::Require(table.ok(), "columns");
  History history{*std::move(table)};
  for (const RecordReader& kernel : saved.Children("lessons"))
    history.kernels.push_back(WarmStart::LearnedKernel::Load(kernel));
  return history;
}

Record History::Save() const {
  Record record = RecordOf("lessons", kernels);
  for (const Column& column : table.columns())
    record.children["columns"].push_back(SaveColumn(column));
  return record;
}

}  // namespace gpserve
