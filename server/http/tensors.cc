#include "server/http/tensors.h"

#include <algorithm>
#include <array>
#include <string_view>
#include <vector>

#include "absl/strings/str_format.h"
#include "core/api/limits.h"
#include "server/http/column_builder.h"
#include "server/http/json_reply.h"

namespace gpserve::server {
namespace {

constexpr auto kNumericTypes =
    std::to_array<std::string_view>({"FP64", "FP32", "FP16", "INT64", "INT32", "INT16", "INT8",
                                     "UINT64", "UINT32", "UINT16", "UINT8"});

// Null if `object` lacks it, or is no object.
const Json& Member(const Json& object, const char* key) {
  static const Json kAbsent;
  const auto found = object.find(key);
  return found == object.end() ? kAbsent : *found;
}

// One tensor of a request, whose cells are dealt out to its columns in row-major order.
class Input {
 public:
  explicit Input(Call& call) : call_(call) {}

  absl::Status Read(Json& input, const v1::ModelInfo* model_if_alone, v1::Table& table) {
    GPSERVE_RETURN_IF_ERROR(ReadHead(input));
    GPSERVE_RETURN_IF_ERROR(ChooseColumns(model_if_alone));
    GPSERVE_RETURN_IF_ERROR(Deal(input["data"]));
    if (cells_ != rows_ * width_) {
      return Refuse(
          absl::StrFormat("its shape has %d cells, and its data %d", rows_ * width_, cells_));
    }
    for (ColumnBuilder& column : columns_) column.MoveTo(table);
    return absl::OkStatus();
  }

 private:
  absl::Status ReadHead(const Json& input) {
    const Json& shape = Member(input, "shape");
    if (!Member(input, "name").is_string() || !Member(input, "datatype").is_string() ||
        !shape.is_array() || !Member(input, "data").is_array()) {
      return absl::InvalidArgumentError(
          R"(an input must be like {"name": "x", "datatype": "FP64", "shape": [2], "data": [1, 2]})");
    }
    name_ = input["name"];
    const auto& datatype = input["datatype"].get_ref<const std::string&>();
    holds_numbers_ = std::ranges::count(kNumericTypes, datatype) > 0;
    if (!holds_numbers_ && datatype != "BYTES" && datatype != "BOOL") {
      return Refuse(Quoted(datatype) + " is not a datatype, such as FP64, INT64, BOOL or BYTES");
    }
    const auto is_length = [](const Json& length) {
      return length.is_number_unsigned() && length.get<size_t>() - 1 < limits::kRows;
    };
    if (shape.empty() || shape.size() > 2 || !std::all_of(shape.begin(), shape.end(), is_length)) {
      return Refuse(absl::StrFormat("its shape must be [rows] or [rows, columns], from 1 to %d",
                                    limits::kRows));
    }
    rows_ = shape[0];
    is_matrix_ = shape.size() == 2;
    if (is_matrix_) width_ = shape[1];
    return absl::OkStatus();
  }

  absl::Status ChooseColumns(const v1::ModelInfo* model) {
    if (is_matrix_ && model != nullptr && std::cmp_equal(width_, model->columns_size())) {
      for (const v1::ColumnInfo& each : model->columns())
        columns_.emplace_back(each.name(), call_.memory());
    } else if (width_ == 1) {
      columns_.emplace_back(name_, call_.memory());
    } else {
      return Refuse(
          "send one input for each column, or a single matrix with every column of the training "
          "table but the target");
    }
    return absl::OkStatus();
  }

  absl::Status Deal(Json& data) {
    constexpr size_t kCellsBetweenLooks = 1 << 12;
    for (Json& cell : data) {
      if (cell.is_array()) {
        if (cell.size() != width_)
          return Refuse("the nesting of its data is not that of its shape");
        GPSERVE_RETURN_IF_ERROR(Deal(cell));
        continue;
      }
      ColumnBuilder& column = columns_[cells_++ % width_];
      if (holds_numbers_ && !cell.is_number() && !cell.is_null()) {
        return CellError(column.name(), column.size(), "text needs the datatype BYTES");
      }
      GPSERVE_RETURN_IF_ERROR(column.Add(cell));
      if (cells_ % kCellsBetweenLooks == 0 && call_.Abandoned()) return absl::CancelledError();
    }
    return absl::OkStatus();
  }

  absl::Status Refuse(const std::string& problem) const {
    return absl::InvalidArgumentError("input " + Quoted(name_) + ": " + problem);
  }

  Call& call_;
  std::string name_;
  bool holds_numbers_ = false;
  bool is_matrix_ = false;
  size_t rows_ = 0;
  size_t width_ = 1;
  size_t cells_ = 0;
  std::vector<ColumnBuilder> columns_;
};

// An output, or an axis, which is a tensor with no rows.
struct Tensor {
  Output content;
  int rows;
  std::vector<int> shape;
};

std::vector<Tensor> TensorsOf(const Outputs& all) {
  std::vector<Tensor> tensors;
  for (const Output& output : all.outputs) {
    tensors.push_back({output, all.rows, {all.rows}});
    if (output.length) tensors.back().shape.push_back(output.length(0));
  }
  for (const Axis& axis : all.axes) {
    const auto write = [&axis](JsonWriter& json, int entry, int) {
      axis.labels.empty() ? json.Number(axis.numbers[entry]) : json.Text(axis.labels[entry]);
    };
    const auto size = static_cast<int>(axis.size());
    const char* datatype = axis.labels.empty() ? "FP64" : "BYTES";
    if (size > 0)
      tensors.push_back({{.name = axis.name, .write = write, .datatype = datatype}, size, {size}});
  }
  return tensors;
}

absl::StatusOr<std::vector<Tensor>> Choose(const Json& asked, std::vector<Tensor> tensors) {
  if (asked.is_null() || asked == Json::array()) return tensors;
  std::vector<Tensor> chosen;
  for (const Json& output : asked) {
    const Json& name = Member(output, "name");
    const auto found = std::ranges::find_if(tensors, [&](const Tensor& tensor) {
      return name.is_string() && name.get_ref<const std::string&>() == tensor.content.name;
    });
    if (!asked.is_array() || found == tensors.end()) {
      std::string names;
      for (const Tensor& tensor : tensors) names.append(" ").append(tensor.content.name);
      return absl::InvalidArgumentError(
          R"("outputs" must be a list of {"name": NAME}, each once, from:)" + names);
    }
    chosen.push_back(*found);
    tensors.erase(found);
  }
  return chosen;
}

absl::Status Write(const Tensor& tensor, ReplyWriter& json) {
  json.OpenObject();
  json.Key("name").Text(tensor.content.name);
  json.Key("datatype").Text(tensor.content.datatype);
  json.Key("shape").OpenArray();
  for (const int length : tensor.shape) json.Integer(length);
  json.Close();
  json.Key("data").OpenArray();
  for (int row = 0; row < tensor.rows; ++row)
    GPSERVE_RETURN_IF_ERROR(json.Entries(tensor.content, row));
  json.Close();
  json.Close();
  return absl::OkStatus();
}

Json Metadata(std::string_view name, std::string_view datatype, const std::vector<int>& shape) {
  return {{"name", name}, {"datatype", datatype}, {"shape", shape}};
}

}  // namespace

absl::Status ReadTensors(Json& request, const v1::ModelInfo& model, Call& call, v1::Table& table) {
  Json& inputs = request["inputs"];
  if (!inputs.is_array())
    return absl::InvalidArgumentError(R"("inputs" must be a list of tensors)");
  GPSERVE_RETURN_IF_ERROR(CheckLimit("inputs", inputs.size(), limits::kColumns));
  for (Json& input : inputs) {
    GPSERVE_RETURN_IF_ERROR(Input(call).Read(input, inputs.size() == 1 ? &model : nullptr, table));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> WriteTensors(const Json& request, const Outputs& all, Call& call) {
  const Json& id = Member(request, "id");
  if (!id.is_null() && !id.is_string()) return absl::InvalidArgumentError(R"("id" must be text)");
  GPSERVE_ASSIGN_OR_RETURN(const auto tensors, Choose(Member(request, "outputs"), TensorsOf(all)));
  ReplyWriter json(call);
  json.OpenObject();
  json.Key("model_name").Text(all.model->name());
  json.Key("model_version").Text(std::to_string(all.model->version()));
  json.Key("id").Text(id.is_string() ? id.get<std::string>() : "");
  json.Key("outputs").OpenArray();
  for (const Tensor& tensor : tensors) GPSERVE_RETURN_IF_ERROR(Write(tensor, json));
  json.Close();
  json.Close();
  return json.Take();
}

Json DescribeInputs(const v1::ModelInfo& model) {
  Json inputs = Json::array();
  for (const v1::ColumnInfo& column : model.columns()) {
    if (column.kind() == v1::COLUMN_KIND_IGNORED) continue;
    const bool is_text = column.kind() == v1::COLUMN_KIND_CATEGORICAL ||
                         column.format() == v1::CELL_FORMAT_DATE ||
                         column.format() == v1::CELL_FORMAT_TIME;
    inputs.push_back(Metadata(column.name(), is_text ? "BYTES" : "FP64", {-1}));
  }
  return inputs;
}

Json DescribeOutputs(const Outputs& all) {
  Json outputs = Json::array();
  for (Tensor& tensor : TensorsOf(all)) {
    if (outputs.size() < all.outputs.size()) tensor.shape.front() = -1;  // The axes come last.
    outputs.push_back(Metadata(tensor.content.name, tensor.content.datatype, tensor.shape));
  }
  return outputs;
}

}  // namespace gpserve::server
