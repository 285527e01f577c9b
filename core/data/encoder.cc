#include "core/data/encoder.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "core/data/errors.h"
#include "core/data/token_encoding.h"
#include "core/math/random.h"

namespace gpserve {
namespace {

std::unique_ptr<ColumnEncoding> LoadEncoding(RecordReader saved) {
  if (saved.Has("categories")) return LoadCategorical(saved);
  if (saved.Has("vocabulary")) return std::make_unique<TokenEncoding>(saved);
  return saved.Has("days") ? LoadDays(saved) : LoadNumeric(saved);
}

}  // namespace

Encoder Encoder::OfFeatures(const std::vector<Index>& features) const {
  Encoder narrow;
  for (const Predictor& predictor : predictors_) {
    if (!std::ranges::binary_search(features, static_cast<Index>(predictor.first_feature)))
      continue;
    narrow.Add(predictor.name, predictor.encoding);
    narrow.predictors_.back().limits = predictor.limits;
    narrow.predictors_.back().optional = predictor.optional;
  }
  return narrow;
}

void Encoder::Add(std::string name, std::shared_ptr<const ColumnEncoding> encoding) {
  if (encoding == nullptr) return;
  const size_t first = width();
  const size_t added = encoding->width();
  column_of_feature_.resize(first + added, predictors_.size());
  predictors_.push_back({std::move(name), std::move(encoding), first, added});
}

void Encoder::MakeOptional(std::string_view name) {
  for (Predictor& predictor : predictors_) predictor.optional |= predictor.name == name;
}

absl::StatusOr<Encoder::Cells> Encoder::Read(const Table& table, uint64_t first_row) const {
  Cells cells;
  cells.reserve(predictors_.size());
  absl::flat_hash_map<absl::string_view, const Column*> by_name(table.columns().size());
  for (const Column& column : table.columns()) by_name[column.name] = &column;
  for (const Predictor& predictor : predictors_) {
    const Column* column = by_name[predictor.name];
    if (column == nullptr && !predictor.optional) return table.Find(predictor.name).status();
    const Column blank{.name = {},
                       .numbers = std::vector<double>(column == nullptr ? table.rows() : 0, NAN)};
    GPSERVE_ASSIGN_OR_RETURN(
        Numbers numbers,
        predictor.encoding->ReadAmong(column == nullptr ? blank : *column, table, first_row));
    cells.push_back(std::move(numbers));
  }
  return cells;
}

double Encoder::KeyOf(const Cells& cells, size_t row, Index group) {
  uint64_t hash = Random::Mix(static_cast<uint64_t>(group));
  for (const Numbers& column : cells) {
    for (const double cell : column.OfRow(row))
      hash = Random::Mix(hash + (std::isnan(cell) ? 1 : std::bit_cast<uint64_t>(cell + 0.0) + 2));
  }
  return static_cast<double>(hash >> 11U);
}

UnseenCategories Encoder::CountUnseen(const Cells& cells) const {
  UnseenCategories unseen;
  for (size_t j = 0; j < predictors_.size(); ++j) {
    if (!predictors_[j].encoding->is_categorical() || predictors_[j].optional) continue;
    if (const auto count = std::ranges::count(cells[j].values(), Categories::kUnseen); count > 0) {
      unseen[predictors_[j].name] = static_cast<size_t>(count);
    }
  }
  return unseen;
}

// A column at a time, since its cells take the same branches.
std::vector<double> Encoder::Write(const Cells& cells, std::span<const uint32_t> rows, double doubt,
                                   View<float> features) const {
  std::vector<double> strangeness(rows.size());
  for (size_t j = 0; j < predictors_.size(); ++j) {
    const Predictor& predictor = predictors_[j];
    const auto& [low, high, unknown] = predictor.limits;
    for (size_t i = 0; i < rows.size(); ++i) {
      std::span<const double> cell = cells[j].OfRow(rows[i]);
      const double limited = unknown ? NAN : std::clamp(cell.front(), low, high);
      if (cell.front() < low || cell.front() > high) cell = {&limited, 1};
      const std::span<float> row = SpanOf(features.row(static_cast<Index>(i)));
      strangeness[i] += predictor.encoding->Write(
          cell, doubt, row.subspan(predictor.first_feature, predictor.width));
    }
  }
  return strangeness;
}

Encoder::Encoder(RecordReader saved) {
  for (const RecordReader& column : saved.Children("columns")) {
    Add(column.Text("name"), LoadEncoding(column));
    predictors_.back().optional = column.Has("optional") && column.Has("categories");
    if (!column.Has("limits")) continue;
    const std::vector<double>& limits = column.Array("limits", 3);
    RecordReader::Require(
        limits[0] <= limits[1] && !column.Has("categories") && !column.Has("vocabulary"), "limits");
    predictors_.back().limits = {limits[0], limits[1], limits[2] != 0};
  }
}

Record Encoder::Save() const {
  Record record;
  for (const Predictor& predictor : predictors_) {
    Record& column = record.children["columns"].emplace_back(predictor.encoding->Save());
    Put(column, "name", predictor.name);
    if (predictor.optional) Put(column, "optional", true);
    if (const auto& [low, high, unknown] = predictor.limits; std::isfinite(low))
      Put(column, "limits", std::vector{low, high, unknown ? 1.0 : 0.0});
  }
  return record;
}

}  // namespace gpserve
