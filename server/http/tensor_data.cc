#include "server/http/tensor_data.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <string>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "server/base/failure.h"

namespace gpserve::server {
namespace {

static_assert(std::endian::native == std::endian::little, "as binary tensors are");

constexpr size_t kBytesOfACell = 96;

template <typename Value>
Value ValueAt(const char* bytes) {
  Value value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

template <typename Value>
Json CellAt(const char* bytes) {
  return ValueAt<Value>(bytes);
}

Json HalfAt(const char* bytes) {
  const unsigned bits = ValueAt<uint16_t>(bytes);
  const auto exponent = static_cast<int>((bits >> 10U) & 31U);
  const unsigned fraction = bits & 1023U;
  double size = std::ldexp(fraction + (exponent > 0 ? 1024 : 0), std::max(exponent, 1) - 25);
  if (exponent == 31) size = fraction == 0 ? INFINITY : NAN;
  return (bits >> 15U) != 0 ? -size : size;
}

struct FixedType {
  std::string_view name;
  size_t bytes;
  Json (*read)(const char*);
};

constexpr auto kFixedTypes = std::to_array<FixedType>({{"FP64", 8, CellAt<double>},
                                                       {"FP32", 4, CellAt<float>},
                                                       {"FP16", 2, HalfAt},
                                                       {"INT64", 8, CellAt<int64_t>},
                                                       {"INT32", 4, CellAt<int32_t>},
                                                       {"INT16", 2, CellAt<int16_t>},
                                                       {"INT8", 1, CellAt<int8_t>},
                                                       {"UINT64", 8, CellAt<uint64_t>},
                                                       {"UINT32", 4, CellAt<uint32_t>},
                                                       {"UINT16", 2, CellAt<uint16_t>},
                                                       {"UINT8", 1, CellAt<uint8_t>},
                                                       {"BOOL", 1, CellAt<uint8_t>}});

const FixedType* FindFixedType(std::string_view name) {
  const auto* found = std::ranges::find(kFixedTypes, name, &FixedType::name);
  return found == kFixedTypes.end() ? nullptr : found;
}

absl::StatusOr<std::string_view> TakeBytes(size_t count, std::string_view& bytes) {
  if (count > bytes.size()) return absl::InvalidArgumentError("its binary data end too soon");
  return std::exchange(bytes, bytes.substr(count)).substr(0, count);
}

absl::Status SetText(std::string_view bytes, Json& cell) {
  cell = bytes;
  const auto dump = [&](auto of_faults) { return cell.dump(-1, ' ', false, of_faults); };
  if (dump(Json::error_handler_t::ignore) == dump(Json::error_handler_t::replace))
    return absl::OkStatus();
  return absl::InvalidArgumentError("its text is not UTF-8");
}

// Without a fixed type, each cell is text after its length.
absl::Status Unpack(std::string_view bytes, const FixedType* type, Call& call, Json& data) {
  data = Json::array();
  while (!bytes.empty()) {
    GPSERVE_RETURN_IF_ERROR(call.memory().Grow(type != nullptr ? 2 * sizeof(Json) : kBytesOfACell));
    GPSERVE_ASSIGN_OR_RETURN(const auto first, TakeBytes(type != nullptr ? type->bytes : 4, bytes));
    if (type != nullptr) {
      data.push_back(type->read(first.data()));
    } else {
      GPSERVE_ASSIGN_OR_RETURN(const auto text, TakeBytes(ValueAt<uint32_t>(first.data()), bytes));
      GPSERVE_RETURN_IF_ERROR(SetText(text, data.emplace_back()));
    }
  }
  return absl::OkStatus();
}

// MLServer's clients encode each cell of some inputs.
absl::Status DecodeCells(bool is_base64, Json& data) {
  if (data.is_array()) {
    for (Json& cell : data) GPSERVE_RETURN_IF_ERROR(DecodeCells(is_base64, cell));
  }
  if (!data.is_string()) return absl::OkStatus();
  const std::string text = data;
  if (is_base64) {
    std::string bytes;
    if (!absl::Base64Unescape(text, &bytes))
      return absl::InvalidArgumentError("a cell is not base64");
    return SetText(bytes, data);
  }
  const bool nests = text.find_first_of("[{") < text.find('"');
  if (!nests)
    data = text == "NaN" ? Json() : Json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (nests || data.is_discarded())
    return absl::InvalidArgumentError("a cell is not one JSON value");
  return absl::OkStatus();
}

absl::Status DecodeInput(Json& input, std::string_view& binary, Call& call) {
  const Json& parameters = Member(input, "parameters");
  if (const Json& size = Member(parameters, "binary_data_size"); !size.is_null()) {
    const Json& datatype = Member(input, "datatype");
    const FixedType* type =
        datatype.is_string() ? FindFixedType(datatype.get<std::string>()) : nullptr;
    if (!size.is_number_unsigned() || (type == nullptr && datatype != "BYTES"))
      return absl::InvalidArgumentError(
          "binary data need a size, and a datatype such as FP64 or BYTES");
    GPSERVE_ASSIGN_OR_RETURN(const auto own, TakeBytes(size.get<size_t>(), binary));
    GPSERVE_RETURN_IF_ERROR(Unpack(own, type, call, input["data"]));
  }
  const Json& content = Member(parameters, "content_type");
  if (content == "base64" || content == "pd_json")
    return DecodeCells(content == "base64", input["data"]);
  if (content.is_null() || content == "np" || content == "pd" || content == "str" ||
      content == "datetime")
    return absl::OkStatus();
  return absl::InvalidArgumentError(
      "its content_type must be np, pd, str, datetime, base64 or pd_json");
}

// Python's clients write a missing number as NaN, which JSON lacks.
std::string WithNullForNan(std::string_view text) {
  std::string json;
  bool in_string = false;
  bool escaped = false;
  for (const char c : text) {
    json += c;
    if (!in_string && json.ends_with("NaN")) json.replace(json.size() - 3, 3, "null");
    if (c == '"' && !escaped) in_string = !in_string;
    escaped = in_string && !escaped && c == '\\';
  }
  return json;
}

}  // namespace

const Json& Member(const Json& object, const char* key) {
  static const Json kAbsent;
  const auto found = object.find(key);
  return found == object.end() ? kAbsent : *found;
}

bool IsNumericType(std::string_view datatype) {
  return FindFixedType(datatype) != nullptr && datatype != "BOOL";
}

absl::StatusOr<Json> ParseInferenceRequest(std::string_view body, std::string_view header_length,
                                           Call& call) {
  size_t length = body.size();
  if (!header_length.empty() &&
      (!absl::SimpleAtoi(std::string(header_length), &length) || length > body.size()))
    return absl::InvalidArgumentError(
        "Inference-Header-Content-Length must be the length of the body's JSON");
  const std::string_view text = body.substr(0, length);
  std::string_view binary = body.substr(length);
  const bool has_nan = text.find("NaN") != std::string_view::npos;
  // For the copies of the text, and of the binary cells.
  GPSERVE_RETURN_IF_ERROR(call.memory().Grow((has_nan ? 2 * length : 0) + (2 * binary.size())));
  GPSERVE_ASSIGN_OR_RETURN(Json request,
                           has_nan ? ParseJson(WithNullForNan(text), call) : ParseJson(text, call));
  Json& inputs = request["inputs"];
  if (!inputs.is_array())
    return absl::InvalidArgumentError(R"("inputs" must be a list of tensors)");
  for (Json& input : inputs) {
    const absl::Status decoded = DecodeInput(input, binary, call);
    const Json& name = Member(input, "name");
    if (!decoded.ok())
      return About("input " + Quoted(name.is_string() ? name.get<std::string>() : ""), decoded);
  }
  if (!binary.empty())
    return absl::InvalidArgumentError(
        "the body has more binary data than its inputs' binary_data_size");
  return absl::StatusOr<Json>(absl::in_place, std::move(request));
}

}  // namespace gpserve::server
