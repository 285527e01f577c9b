#pragma once

#include <map>
#include <string>
#include <vector>

namespace gpserve {

// A tree of named arrays: the form in which a model leaves core to be stored.
struct Record {
  std::map<std::string, std::vector<double>> doubles;
  std::map<std::string, std::vector<float>> floats;
  std::map<std::string, std::vector<std::string>> texts;
  std::map<std::string, std::vector<Record>> children;

  bool operator==(const Record&) const = default;
};

// The memory that it takes to make something of a record.
struct LoadingCost {
  size_t kept = 0;
  size_t scratch = 0;  // beside that, while it is made
};

}  // namespace gpserve
