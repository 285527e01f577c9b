#include "core/insight/hybrids.h"

#include <algorithm>
#include <bit>
#include <map>

namespace gpserve {

Hybrids::Hybrids(const InputSpace& inputs)
    : reader_(inputs.occasions()), dimensions_(inputs.dimensions()) {
  std::map<std::string, size_t> places;
  const auto column_named = [&](const std::string& name) -> Source& {
    const auto [place, added] = places.try_emplace(name, columns_.size());
    return added ? columns_.emplace_back(name) : columns_[place->second];
  };
  for (Index j = 0; j < dimensions_; ++j)
    column_named(inputs.encoder().name_of_feature(static_cast<size_t>(j))).features.push_back(j);
  for (const std::string& name :
       reader_.group.empty() ? reader_.shared : std::vector{reader_.group})
    column_named(name).names_unit = true;
  for (const std::string& name : {reader_.time, reader_.exposure}) {
    if (!name.empty()) column_named(name);
  }
}

bool Hybrids::Differ(size_t column, const Row& a, const Row& b) const {
  const Source& source = columns_[column];
  return std::ranges::any_of(source.features, [&](Index j) { return a.x(0, j) != b.x(0, j); }) ||
         (source.names_unit && a.occasion.unit != b.occasion.unit) ||
         (source.name == reader_.exposure && a.occasion.exposure != b.occasion.exposure) ||
         (source.name == reader_.time &&
          std::bit_cast<uint64_t>(a.occasion.time) != std::bit_cast<uint64_t>(b.occasion.time));
}

void Hybrids::Add(const Row& a, const Row& b, const std::vector<bool>& chosen) {
  const size_t first = values_.size();
  values_.insert(values_.end(), b.x.data(), b.x.data() + dimensions_);
  Occasion occasion = b.occasion;
  bool of_first_unit = true;
  bool of_second_unit = true;
  for (size_t k = 0; const Source& source : columns_) {
    const bool taken = chosen[k++];
    if (source.names_unit) (taken ? of_second_unit : of_first_unit) = false;
    if (!taken) continue;
    for (const Index j : source.features) values_[first + static_cast<size_t>(j)] = a.x(0, j);
    if (source.name == reader_.time) occasion.time = a.occasion.time;
    if (source.name == reader_.exposure) occasion.exposure = a.occasion.exposure;
  }
  // Some measurements of one unit and some of another make a new one.
  if (!of_second_unit && a.occasion.unit != b.occasion.unit)
    occasion.unit = of_first_unit ? a.occasion.unit : Occasion::kNewUnit;
  occasion.familiar = reader_.IsFamiliar(occasion);
  occasions_.push_back(occasion);
}

InputBlock Hybrids::Take() {
  InputBlock block = InputBlock::Of(
      Eigen::Map<const FloatMatrix>(values_.data(), std::ssize(occasions_), dimensions_));
  if (!reader_.empty()) block.occasions = occasions_;
  values_.clear();
  occasions_.clear();
  return block;
}

}  // namespace gpserve
