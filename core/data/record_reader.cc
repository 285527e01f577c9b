#include "core/data/record_reader.h"

#include <algorithm>
#include <cmath>
#include <type_traits>

#include "core/api/failure.h"

namespace gpserve {
namespace {

template <typename Map>
const typename Map::mapped_type& Entry(const Map& map, const std::string& name) {
  const auto found = map.find(name);
  RecordReader::Require(found != map.end(), name);
  return found->second;
}

}  // namespace

void RecordReader::Require(bool holds, const std::string& name) {
  if (!holds) throw Failure(absl::DataLossError("the model's \"" + name + "\" is not valid"));
}

bool RecordReader::Has(const std::string& name) const {
  return record_->doubles.contains(name) || record_->floats.contains(name) ||
         record_->texts.contains(name) || record_->children.contains(name);
}

template <typename T>
const std::vector<T>& RecordReader::Array(const std::string& name, size_t size) const {
  const std::vector<T>* values = nullptr;
  if constexpr (std::is_same_v<T, float>) {
    values = &Entry(record_->floats, name);
  } else {
    values = &Entry(record_->doubles, name);
  }
  Require(size == kAnySize || values->size() == size, name);
  Require(std::ranges::all_of(*values, [](T value) { return std::isfinite(value); }), name);
  return *values;
}

template const std::vector<float>& RecordReader::Array(const std::string&, size_t) const;
template const std::vector<double>& RecordReader::Array(const std::string&, size_t) const;

double RecordReader::Positive(const std::string& name) const {
  const double value = Number(name);
  Require(value > 0, name);
  return value;
}

size_t RecordReader::Count(const std::string& name, size_t most) const {
  const double value = Number(name);
  Require(value >= 0 && value <= static_cast<double>(most) && value == std::floor(value), name);
  return static_cast<size_t>(value);
}

const std::vector<std::string>& RecordReader::Texts(const std::string& name) const {
  return Entry(record_->texts, name);
}

const std::string& RecordReader::Text(const std::string& name) const {
  Require(Texts(name).size() == 1, name);
  return Texts(name).front();
}

std::vector<RecordReader> RecordReader::Children(const std::string& name) const {
  const auto found = record_->children.find(name);
  if (found == record_->children.end()) return {};
  return {found->second.begin(), found->second.end()};
}

RecordReader RecordReader::Child(const std::string& name) const {
  const std::vector<Record>& children = Entry(record_->children, name);
  Require(children.size() == 1, name);
  return RecordReader(children.front());
}

}  // namespace gpserve
