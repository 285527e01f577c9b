#include "server/base/log.h"

#include <array>
#include <memory>

#include "absl/strings/str_format.h"
#include "nlohmann/json.hpp"
#include "spdlog/logger.h"
#include "spdlog/sinks/stdout_sinks.h"

namespace gpserve::server {
namespace {

std::unique_ptr<spdlog::logger> logger;
bool json_lines = false;

spdlog::level::level_enum ToSpdlog(Level level) {
  using enum spdlog::level::level_enum;
  return std::array{debug, info, warn, err}[static_cast<size_t>(level)];
}

}  // namespace

LogField::LogField(std::string_view name, std::string_view text)
    : key(name),
      json(nlohmann::json(text).dump(-1, ' ', /*ensure_ascii=*/true,
                                     nlohmann::json::error_handler_t::replace)) {}

LogField::LogField(std::string_view name, const absl::Status& error)
    : LogField(name, std::string(error.message())) {}

void StartLogging(Level lowest, bool as_json) {
  json_lines = as_json;
  logger = std::make_unique<spdlog::logger>("", std::make_shared<spdlog::sinks::stderr_sink_mt>());
  logger->set_level(ToSpdlog(lowest));
  logger->set_pattern(
      as_json ? R"({"time":"%Y-%m-%dT%T.%eZ","level":"%l",%v})" : "%Y-%m-%dT%T.%eZ %l %v",
      spdlog::pattern_time_type::utc);
}

void Log(Level level, std::string_view event, std::initializer_list<LogField> fields) {
  if (!logger || !logger->should_log(ToSpdlog(level))) return;
  std::string line = json_lines ? absl::StrFormat(R"("event":"%s")", event) : std::string(event);
  for (const LogField& field : fields) {
    line += json_lines ? absl::StrFormat(R"(,"%s":%s)", field.key, field.json)
                       : absl::StrFormat(" %s=%s", field.key, field.json);
  }
  logger->log(ToSpdlog(level), spdlog::string_view_t(line));
}

}  // namespace gpserve::server
