#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <type_traits>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"

// Structured lines on standard error. Never log a token, a cell, or the message of an error about
// a request, which may quote a cell.
namespace gpserve::server {

enum class Level : uint8_t { kDebug, kInfo, kWarning, kError };

struct LogField {
  LogField(std::string_view name, std::string_view text);
  LogField(std::string_view name, const absl::Status& error);
  template <typename Number>
    requires std::is_arithmetic_v<Number>
  LogField(std::string_view name, Number number) : key(name), json(absl::StrCat(number)) {}

  std::string_view key;
  std::string json;  // the value, in printable ASCII
};

// Call it before any thread starts. Until then nothing is logged.
void StartLogging(Level lowest, bool as_json);

void Log(Level level, std::string_view event, std::initializer_list<LogField> fields = {});

}  // namespace gpserve::server
