#include "core/data/encoder.h"

#include <algorithm>
#include <utility>

#include "core/data/errors.h"

namespace gpserve {
Encoder Encoder::OfFeatures(const std::vector<Index>& features) const {
  Encoder narrow;
  for (const Predictor& predictor : predictors_) {
    if (std::ranges::binary_search(features, static_cast<Index>(predictor.first_feature)))
      narrow.Add(predictor.name, predictor.encoding);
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

double Encoder::Write(const Cells& cells, size_t row, double doubt,
                      std::span<float> features) const {
  double strangeness = 0;
  for (size_t j = 0; j < predictors_.size(); ++j) {
    const Predictor& predictor = predictors_[j];
    strangeness += predictor.encoding->Write(
        cells[j].values()[row], doubt, features.subspan(predictor.first_feature, predictor.width));
  }
  return strangeness;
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
