#include "client/bench/json_rows.h"

#include <algorithm>

#include "client/messages.h"
#include "google/protobuf/util/json_util.h"
#include "nlohmann/json.hpp"

namespace gpserve::client {

std::string WithJsonRows(const google::protobuf::Message& request, const v1::Table& table) {
  using Json = nlohmann::ordered_json;
  std::string fields;
  if (!google::protobuf::util::MessageToJsonString(request, &fields).ok()) {
    throw Failure("cannot write the request as JSON");
  }
  Json body = Json::parse(fields);
  Json& rows = body["rows"] = Json::array_t(std::max(table.row_count(), 1U), Json::object());
  for (const v1::Column& column : table.columns()) {
    size_t row = 0;
    for (const double number : column.numbers())
      rows[row++][column.name()] = number;  // NaN is null
    for (const std::string& text : column.text()) rows[row++][column.name()] = text;
  }
  return body.dump();
}

}  // namespace gpserve::client
