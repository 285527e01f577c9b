#include "core/insight/mixed_rows.h"

#include <algorithm>
#include <bit>
#include <cfloat>
#include <map>

#include "core/math/special.h"

namespace gpserve {

MixedRows::MixedRows(const InputSpace& inputs)
    : reader_(inputs.row_contexts()), scale_(inputs.scale()), dimensions_(inputs.dimensions()) {
  std::map<std::string, size_t> places;
  const auto column_named = [&](const std::string& name) -> Source& {
    const auto [place, added] = places.try_emplace(name, columns_.size());
    return added ? columns_.emplace_back(name) : columns_[place->second];
  };
  for (Index j = 0; j < dimensions_; ++j)
    column_named(inputs.encoder().name_of_feature(static_cast<size_t>(j))).features.push_back(j);
  for (const std::string& name : reader_.group_columns) column_named(name).names_group = true;
  if (!reader_.time.empty()) column_named(reader_.time).is_time = true;
  if (!reader_.exposure.empty()) column_named(reader_.exposure).is_exposure = true;
}

double MixedRows::SquaredDistance(size_t column, const Row& a, const Row& b) const {
  const Source& source = columns_[column];
  double sum = source.names_group || source.is_time || source.is_exposure ? FLT_MAX : 0;
  for (const Index j : source.features) sum += Square(double{scale_[j]} * (a.x(0, j) - b.x(0, j)));
  return sum;
}

bool MixedRows::Differ(size_t column, const Row& a, const Row& b) const {
  const Source& source = columns_[column];
  return std::ranges::any_of(source.features, [&](Index j) { return a.x(0, j) != b.x(0, j); }) ||
         (source.names_group && a.row_context.group != b.row_context.group) ||
         (source.is_exposure && a.row_context.exposure != b.row_context.exposure) ||
         (source.is_time && std::bit_cast<uint64_t>(a.row_context.time) !=
                                std::bit_cast<uint64_t>(b.row_context.time));
}

void MixedRows::Add(const Row& a, const Row& b, const std::vector<bool>& chosen) {
  const size_t first = values_.size();
  values_.insert(values_.end(), b.x.data(), b.x.data() + dimensions_);
  RowContext row_context = b.row_context;
  bool of_first_group = true;
  bool of_second_group = true;
  for (size_t k = 0; const Source& source : columns_) {
    const bool taken = chosen[k++];
    if (source.names_group) (taken ? of_second_group : of_first_group) = false;
    if (!taken) continue;
    for (const Index j : source.features) values_[first + static_cast<size_t>(j)] = a.x(0, j);
    if (source.is_time) row_context.time = a.row_context.time;
    if (source.is_exposure) row_context.exposure = a.row_context.exposure;
  }
  // Some measurements of one group and some of another make a new one.
  if (!of_second_group && a.row_context.group != b.row_context.group)
    row_context.group = of_first_group ? a.row_context.group : RowContext::kNewGroup;
  row_context.kind = reader_.KindOf(row_context);
  row_contexts_.push_back(row_context);
}

InputBlock MixedRows::Take() {
  InputBlock block = InputBlock::Of(
      Eigen::Map<const FloatMatrix>(values_.data(), std::ssize(row_contexts_), dimensions_));
  if (!reader_.empty()) block.row_contexts = row_contexts_;
  values_.clear();
  row_contexts_.clear();
  return block;
}

}  // namespace gpserve
