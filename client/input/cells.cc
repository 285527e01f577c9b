#include "client/input/cells.h"

#include <algorithm>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/time/time.h"

namespace gpserve::client {
namespace {

// Refuses 1,000, which may be one or a thousand.
std::optional<double> ParseUnambiguous(std::string_view text) {
  std::string with_point(text);
  std::ranges::replace(with_point, ',', '.');
  if (with_point != text && files::MayGroupThousands(with_point)) return std::nullopt;
  return files::ParseNumber(with_point);
}

std::optional<double> ParseMoment(std::string_view text) {
  for (const char* day : {"%Y-%m-%d", "%Y-%m-%dT", "%Y-%m-%d ", ""}) {
    for (const char* clock : {"", "%H:%M", "%H:%M:%E*S", "%H:%M %Ez", "%H:%M:%E*S %Ez"}) {
      absl::Time time;
      if (text.size() >= 5 && absl::ascii_isdigit(text.front()) &&
          absl::ParseTime(std::string(day) + clock, std::string(text), &time, nullptr))
        return absl::FDivDuration(time - absl::UnixEpoch(), absl::Hours(24));
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::pair<double, double>> ParseEnds(std::string_view text) {
  // A time of day has colons of its own.
  for (size_t colon = text.find(':'); colon != std::string_view::npos;
       colon = text.find(':', colon + 1)) {
    for (const auto parse : {ParseUnambiguous, ParseMoment}) {
      const std::optional<double> from = parse(text.substr(0, colon));
      const std::optional<double> to = parse(text.substr(colon + 1));
      if (from && to) return std::pair(*from, *to);
    }
  }
  return std::nullopt;
}

}  // namespace gpserve::client
