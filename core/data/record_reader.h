#pragma once

#include <cstddef>
#include <limits>
#include <string>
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

template <typename Number>
void PutNumber(Record& record, const std::string& name, Number value) {
  record.doubles[name] = {static_cast<double>(value)};
}

inline void AddChild(Record& record, const std::string& name, Record child) {
  record.children[name].push_back(std::move(child));
}

}  // namespace gpserve
