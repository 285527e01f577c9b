#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "google/protobuf/map.h"
#include "gpserve/v1/gpserve.pb.h"
#include "server/http/json_writer.h"

// Replies hold their answers by column. This is the view from which they are written as rows, and
// as tensors.
namespace gpserve::server {

// What tells the entries of an output apart, such as the classes. It has labels or numbers.
struct Axis {
  std::string_view name = {};
  std::vector<std::string> labels = {};
  std::vector<double> numbers = {};

  size_t size() const { return labels.size() + numbers.size(); }
};

// One thing that is said of every row: a value, a list, or a value for each entry of an axis.
struct Output {
  std::string_view name;
  std::function<void(JsonWriter& json, int row, int entry)> write;
  std::function<int(int row)> length = nullptr;  // null for a single value
  std::optional<size_t> axis = std::nullopt;     // among those of the Outputs
  std::string_view datatype = "FP64";            // as the Open Inference Protocol calls it
};

// It points into its reply.
struct Outputs {
  const v1::ModelVersion* model = nullptr;
  const google::protobuf::Map<std::string, uint32_t>* unseen_categories = nullptr;
  int rows = 0;
  std::vector<Output> outputs = {};
  std::vector<Axis> axes = {};
  std::vector<Outputs> targets = {};  // if there are several
  std::string_view target = {};       // of one of those
};

// Nothing for a reply that does not answer row by row.
std::optional<Outputs> OutputsOf(const google::protobuf::Message& reply);

}  // namespace gpserve::server
