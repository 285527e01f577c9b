#pragma once

#include <cstddef>
#include <limits>
#include <string>
#include <tuple>
#include <vector>

#include "core/data/record.h"

namespace gpserve {

// Reads an untrusted Record. Whatever is absent, misshapen or not finite throws a DATA_LOSS
// Failure.
class RecordReader {
 public:
  static constexpr size_t kAnySize = std::numeric_limits<size_t>::max();

  explicit RecordReader(const Record& record) : record_(&record) {}

  bool Has(const std::string& name) const;

  template <typename T = double>
  const std::vector<T>& Array(const std::string& name, size_t size = kAnySize) const;
  double Number(const std::string& name) const { return Array(name, 1).front(); }
  double Positive(const std::string& name) const;
  // A whole number from 0 to `most`.
  size_t Count(const std::string& name, size_t most) const;
  template <typename Enum>
  Enum Choice(const std::string& name, Enum last) const {
    return static_cast<Enum>(Count(name, static_cast<size_t>(last)));
  }

  const std::vector<std::string>& Texts(const std::string& name) const;
  const std::string& Text(const std::string& name) const;

  // An absent list is an empty one.
  std::vector<RecordReader> Children(const std::string& name) const;
  RecordReader Child(const std::string& name) const;

  static void Require(bool holds, const std::string& name);

 private:
  const Record* record_;
};

// Adds values to a record, each after its name: numbers, texts, arrays and matrices, things that
// can Save themselves, and lists of those. A null pointer or an empty optional adds nothing.
template <typename T, typename... Rest>
void Put(Record& record, const std::string& name, const T& value, const Rest&... rest) {
  if constexpr (requires { *value; }) {
    if (value) Put(record, name, *value);
  } else if constexpr (std::is_arithmetic_v<T> || std::is_enum_v<T>) {
    record.doubles[name] = {static_cast<double>(value)};
  } else if constexpr (std::is_same_v<T, std::string>) {
    record.texts[name] = {value};
  } else if constexpr (requires { value.Save(); }) {
    record.children[name].push_back(value.Save());
  } else if constexpr (requires { value.data()->Save(); }) {
    for (const auto& each : value) Put(record, name, each);
  } else {
    using Arrays = std::map<std::string, std::vector<std::remove_cvref_t<decltype(*value.data())>>>;
    auto& array = std::get<Arrays&>(std::tie(record.doubles, record.floats, record.texts))[name];
    array.assign(value.data(), value.data() + value.size());
  }
  if constexpr (sizeof...(rest) > 0) Put(record, rest...);
}

template <typename... NamesAndValues>
Record RecordOf(const NamesAndValues&... all) {
  Record record;
  Put(record, all...);
  return record;
}

}  // namespace gpserve
