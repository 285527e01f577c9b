#include "client/output/backtest.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_join.h"
#include "client/messages.h"
#include "client/output/json.h"

namespace gpserve::client {
namespace {

using Part = v1::BacktestPart;

std::string StepsOf(const Part& part) {
  return part.first_step() == part.last_step()
             ? std::to_string(part.first_step())
             : fmt::format("{}-{}", part.first_step(), part.last_step());
}

Sheet BacktestSheet(const v1::BacktestResult& result) {
  std::vector<Part> parts(result.origins().begin(), result.origins().end());
  parts.insert(parts.end(), result.horizons().begin(), result.horizons().end());
  parts.push_back(result.overall());
  Sheet sheet;
  sheet.Add("origin", parts,
            [](const Part& part) { return part.origin().empty() ? "all" : part.origin(); });
  sheet.Add("horizon", parts, StepsOf);
  sheet.Add("rows", parts, &Part::rows);
  sheet.Add("claimed_loss", parts,
            [](const Part& part) { return part.has_claimed_loss() ? part.claimed_loss() : NAN; });
  const auto* fields = v1::ForecastScores::GetReflection();
  for (const std::string name : {"log_loss", "crps", "coverage"}) {
    const auto* field = v1::ForecastScores::descriptor()->FindFieldByName(name);
    for (const bool naive : {false, true}) {
      const auto value = [&](const Part& part) {
        const v1::ForecastScores& scores = naive ? part.naive() : part.model();
        return fields->HasField(scores, field) ? fields->GetDouble(scores, field) : NAN;
      };
      if (!std::isnan(value(result.overall())))
        sheet.Add((naive ? "naive_" : "") + name, parts, value);
    }
  }
  return sheet;
}

}  // namespace

std::string NaiveForecastOf(const v1::BacktestResult& result) {
  if (!result.has_season()) return "the earlier shares of the classes";
  return result.season() > 0 ? "the last season, of length " + Rounded(result.season())
                             : "the last value";
}

void PrintBacktest(const v1::BacktestResult& result, Format format) {
  for (const std::string& warning : result.warnings()) Note(warning);
  if (format == Format::kJson) return Print(ToJson(result));
  BacktestSheet(result).Print(format);
  if (!result.has_season() && !result.overall().naive().has_log_loss()) return;
  const std::string groups = absl::StrJoin(result.group_columns(), ", ");
  Note(fmt::format("the naive forecast repeats {}{}", NaiveForecastOf(result),
                   groups.empty() ? "" : ", for each " + groups));
}

}  // namespace gpserve::client
