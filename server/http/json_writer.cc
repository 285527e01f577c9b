#include "server/http/json_writer.h"

#include <algorithm>
#include <cmath>

#include "fmt/compile.h"
#include "nlohmann/json.hpp"

namespace gpserve::server {

std::string NumberText(double number) { return fmt::format(FMT_COMPILE("{}"), number); }

void JsonWriter::Open(char opener, char closer) {
  Raw({&opener, 1});
  closers_ += closer;
  follows_value_ = false;
}

void JsonWriter::Close() {
  text_ += closers_.back();
  closers_.pop_back();
  follows_value_ = true;
}

JsonWriter& JsonWriter::Key(std::string_view key) {
  Text(key);
  text_ += ':';
  follows_value_ = false;
  return *this;
}

void JsonWriter::Text(std::string_view text) {
  const auto is_plain = [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; };
  if (!std::ranges::all_of(text, is_plain)) {
    return Raw(nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace));
  }
  Raw("\"");
  text_.append(text) += '"';
}

void JsonWriter::Number(double number) {
  if (std::isnan(number)) return Raw("null");
  if (std::isinf(number)) return Text(number > 0 ? "Infinity" : "-Infinity");
  char digits[32];
  Raw({digits, fmt::format_to(digits, FMT_COMPILE("{}"), number)});
}

void JsonWriter::Integer(uint64_t number) { Raw(std::to_string(number)); }

void JsonWriter::Raw(std::string_view json) {
  if (std::exchange(follows_value_, true)) text_ += ',';
  text_ += json;
}

}  // namespace gpserve::server
