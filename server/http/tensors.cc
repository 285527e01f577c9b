#include "server/http/tensors.h"

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "core/api/limits.h"
#include "files/plans.h"
#include "server/http/column_builder.h"
#include "server/http/json_reply.h"
#include "server/http/tensor_data.h"

namespace gpserve::server {
namespace {

using ColumnsByName = std::map<std::string_view, const v1::ColumnInfo*>;

// The cells that stand for false and for true in a column. A tensor may have either as 0 and 1.
std::array<Json, 2> FlagsOf(const v1::ColumnInfo& column) {
  const auto has = [&](const char* word) {
    const auto is_word = [&](const std::string& each) {
      return absl::EqualsIgnoreCase(each, word);
    };
    return is_word(column.most_common()) || std::ranges::any_of(column.common(), is_word);
  };
  for (const auto& [no, yes] : {std::pair("false", "true"), {"no", "yes"}}) {
    if ((has(no) || has(yes)) && !has("0") && !has("1")) return {no, yes};
  }
  return {0, 1};
}

bool IsNeeded(const v1::ColumnInfo& column) { return column.kind() != v1::COLUMN_KIND_IGNORED; }

// One tensor of a request, whose cells are dealt out to its columns in row-major order.
class Input {
 public:
  Input(const ColumnsByName& known, Call& call) : known_(known), call_(call) {}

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
    holds_numbers_ = IsNumericType(datatype);
    if (!holds_numbers_ && datatype != "BYTES" && datatype != "BOOL") {
      return Refuse(Quoted(datatype) + " is not a datatype, such as FP64, INT64, BOOL or BYTES");
    }
    const auto is_length = [](const Json& length) {
      return length.is_number_unsigned() && length.get<size_t>() <= limits::kRows;
    };
    if (shape.empty() || shape.size() > 2 || !std::all_of(shape.begin(), shape.end(), is_length)) {
      return Refuse(absl::StrFormat("its shape must be [rows] or [rows, columns], each up to %d",
                                    limits::kRows));
    }
    rows_ = shape[0];
    is_matrix_ = shape.size() == 2;
    if (is_matrix_) width_ = shape[1];
    return absl::OkStatus();
  }

  void AddColumn(const std::string& name) {
    columns_.emplace_back(name, call_.memory());
    const auto found = known_.find(name);
    flags_.push_back(found == known_.end() ? std::nullopt : std::optional(FlagsOf(*found->second)));
  }

  absl::Status ChooseColumns(const v1::ModelInfo* model) {
    if (is_matrix_ && model != nullptr) {
      const bool has_all = std::cmp_equal(width_, model->columns_size());
      // A single column that names another of the model's is not the one that it needs.
      const bool has_needed =
          (width_ != 1 || !known_.contains(name_)) &&
          std::cmp_equal(width_, std::ranges::count_if(model->columns(), IsNeeded));
      for (const v1::ColumnInfo& each : model->columns()) {
        if (has_all || (has_needed && IsNeeded(each))) AddColumn(each.name());
      }
    }
    if (columns_.empty() && width_ == 1) AddColumn(name_);
    if (!columns_.empty()) return absl::OkStatus();
    return Refuse(
        "send one input for each column, or a single matrix with the inputs that the model's "
        "metadata lists");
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
      const size_t place = cells_++ % width_;
      ColumnBuilder& column = columns_[place];
      if (holds_numbers_ && cell.is_string()) {
        return CellError(column.name(), column.size(), "text needs the datatype BYTES");
      }
      if (const auto& flags = flags_[place]; flags && (cell.is_boolean() || cell == 0 || cell == 1))
        cell = (*flags)[cell == true || cell == 1 ? 1 : 0];
      GPSERVE_RETURN_IF_ERROR(column.Add(cell));
      if (cells_ % kCellsBetweenLooks == 0 && call_.Abandoned()) return absl::CancelledError();
    }
    return absl::OkStatus();
  }

  absl::Status Refuse(const std::string& problem) const {
    return absl::InvalidArgumentError("input " + Quoted(name_) + ": " + problem);
  }

  const ColumnsByName& known_;
  Call& call_;
  std::string name_;
  bool holds_numbers_ = false;
  bool is_matrix_ = false;
  size_t rows_ = 0;
  size_t width_ = 1;
  size_t cells_ = 0;
  std::vector<ColumnBuilder> columns_;
  std::vector<std::optional<std::array<Json, 2>>> flags_;  // of each column that the model knows
};

// An output, or an axis, which is a tensor with no rows.
struct Tensor {
  Output content;
  int rows;
  std::vector<int> shape;
  std::string suffix = {};  // of its name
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

// For a data frame, every tensor has one value for each row, and names its class or level itself.
std::vector<Tensor> ColumnsOfFrame(const Outputs& all) {
  std::vector<Tensor> tensors;
  for (const Output& output : all.outputs) {
    if (!output.length) tensors.push_back({output, all.rows, {all.rows}});
    for (int entry = 0; output.length && entry < output.length(0); ++entry) {
      const auto write = [&output, entry](JsonWriter& json, int row, int) {
        output.write(json, row, entry);
      };
      std::string key = std::to_string(entry + 1);
      if (output.axis) {
        const Axis& axis = all.axes[*output.axis];
        key = axis.labels.empty() ? NumberText(axis.numbers[entry]) : axis.labels[entry];
      }
      tensors.push_back({{.name = output.name, .write = write}, all.rows, {all.rows}, "_" + key});
    }
  }
  return tensors;
}

absl::Status Write(const Tensor& tensor, ReplyWriter& json) {
  json.OpenObject();
  json.Key("name").Text(std::string(tensor.content.name) + tensor.suffix);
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
  GPSERVE_RETURN_IF_ERROR(CheckLimit("inputs", inputs.size(), limits::kColumns));
  ColumnsByName known;
  for (const v1::ColumnInfo& column : model.columns()) known[column.name()] = &column;
  for (Json& input : inputs) {
    GPSERVE_RETURN_IF_ERROR(
        Input(known, call).Read(input, inputs.size() == 1 ? &model : nullptr, table));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> WriteTensors(const Json& request, const Outputs& all, Call& call) {
  const Json& id = Member(request, "id");
  if (!id.is_null() && !id.is_string()) return absl::InvalidArgumentError(R"("id" must be text)");
  const Json& asked = Member(request, "outputs");
  const bool as_frame =
      asked.empty() && Member(Member(request, "parameters"), "content_type") == "pd";
  if (as_frame) {
    size_t columns = 0;
    for (const Output& output : all.outputs) columns += output.length ? output.length(0) : 1;
    GPSERVE_RETURN_IF_ERROR(CheckLimit("columns of a frame", columns, limits::kColumns));
  }
  GPSERVE_ASSIGN_OR_RETURN(const auto tensors,
                           as_frame ? ColumnsOfFrame(all) : Choose(asked, TensorsOf(all)));
  ReplyWriter json(call);
  json.OpenObject();
  json.Key("model_name").Text(all.model->name());
  json.Key("model_version").Text(std::to_string(all.model->version()));
  json.Key("id").Text(id.is_string() ? id.get<std::string>() : "");
  if (as_frame || !all.unseen_categories->empty()) {
    json.Key("parameters").OpenObject();
    if (as_frame) json.Key("content_type").Text("pd");
    // The protocol's parameters cannot be objects.
    for (const auto& [column, cells] : *all.unseen_categories)
      json.Key("unseenCategories." + column).Integer(cells);
    json.Close();
  }
  json.Key("outputs").OpenArray();
  for (const Tensor& tensor : tensors) GPSERVE_RETURN_IF_ERROR(Write(tensor, json));
  json.Close();
  json.Close();
  return json.Take();
}

Json DescribeInputs(const v1::ModelInfo& model) {
  Json inputs = Json::array();
  for (const v1::ColumnInfo& column : model.columns()) {
    if (!IsNeeded(column)) continue;
    const bool is_text = files::HoldsWords(column) || column.format() == v1::CELL_FORMAT_DATE ||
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
