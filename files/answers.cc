#include "files/answers.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <numeric>
#include <utility>

#include "core/text/dates.h"
#include "core/text/spelling.h"
#include "files/messages.h"
#include "fmt/format.h"

namespace gpserve::files {
namespace {

// 0.05 is "q05", 0.5 is "q50" and 0.975 is "q975".
std::string QuantileName(double level) {
  std::array<char, 400> text;
  char* end = std::to_chars(text.begin(), text.end(), level, std::chars_format::fixed).ptr;
  return fmt::format("q{:0<2}", std::string(text.data(), end).erase(0, 2));
}

// Which row each line of a sheet is about, once each flagged row has a line of its own.
struct LinesOfRows {
  // `owners` has, for each line of the answers, its place among the rows that were answered.
  LinesOfRows(const std::vector<size_t>& owners,
              const google::protobuf::RepeatedPtrField<v1::BadRow>& bad_rows) {
    auto bad = bad_rows.begin();
    for (size_t row = 0, line = 0; line < owners.size() || bad != bad_rows.end(); ++row) {
      if (bad != bad_rows.end() && (bad->row() == row + 1 || line == owners.size())) {
        Add(row, Sheet::kBlankRow, (bad++)->reason());
        continue;
      }
      for (const size_t owner = owners[line]; line < owners.size() && owners[line] == owner; ++line)
        Add(row, line, "");
    }
  }

  void Add(size_t row, size_t answer, const std::string& error) {
    rows.push_back(row);
    answers.push_back(answer);
    errors.push_back(error);
  }

  std::vector<size_t> rows;
  std::vector<size_t> answers;
  std::vector<std::string> errors;
};

// Joins the kept columns, the answers, and the reasons why any rows have none.
template <typename Request, typename Response>
Sheet Joined(Sheet kept, Sheet answers, const Request& request, const Response& response) {
  if (request.bad_rows() == v1::BAD_ROWS_FLAG) {
    std::vector<size_t> owners(answers.rows());
    std::iota(owners.begin(), owners.end(), 0);
    const LinesOfRows lines(owners, response.bad_rows());
    answers = answers.Select(lines.answers);
    answers.Add("error", lines.errors);
  }
  answers.Prepend(std::move(kept));
  return answers;
}

void AddBand(const v1::DensityValues& values, Sheet& sheet) {
  sheet.Add("density_low", values.density_low());
  sheet.Add("density_high", values.density_high());
}

Sheet Curves(const v1::ConditionalDensityRequest& request,
             const v1::ConditionalDensityResponse& response, const Sheet& kept) {
  v1::DensityValues joined;
  std::vector<size_t> rows;
  for (int row = 0; row < response.curves_size(); ++row) {
    joined.MergeFrom(response.curves(row));
    rows.resize(joined.y_size(), row);
  }
  Sheet sheet;
  sheet.Add("y", joined.y());
  sheet.Add("density", joined.density());
  sheet.Add("log_density", joined.log_density());
  sheet.Add("cdf", joined.cdf());
  if (request.band() != 0) AddBand(joined, sheet);
  const LinesOfRows lines(rows, response.bad_rows());
  sheet = sheet.Select(lines.answers);
  if (request.bad_rows() == v1::BAD_ROWS_FLAG) sheet.Add("error", lines.errors);
  Sheet numbers;
  numbers.Add("row", lines.rows, [&](size_t row) { return request.first_row() + row + 1; });
  sheet.Prepend(std::move(numbers));
  sheet.Prepend(kept.Select(lines.rows));
  return sheet;
}

Sheet OfClasses(const v1::PredictProbaResponse& response, double band) {
  Sheet sheet;
  sheet.Add("label", response.label());
  for (const auto& each : response.classes()) sheet.Add("p_" + each.label(), each.probability());
  sheet.Add("novelty", response.novelty());
  if (band != 0) {
    for (const auto& each : response.classes()) {
      sheet.Add("low_" + each.label(), each.low());
      sheet.Add("high_" + each.label(), each.high());
    }
  }
  return sheet;
}

// `cell` makes what is shown of each value.
template <typename Cell>
void AddSamples(const v1::ConditionalDensityResponse& response, size_t samples, Cell cell,
                Sheet& sheet) {
  for (int i = 0; std::cmp_less(i, samples); ++i)
    sheet.Add(fmt::format("sample_{}", i + 1), response.samples(),
              [&](const v1::Numbers& row) { return cell(row.values().at(i)); });
}

Sheet OfNumber(const v1::ModelInfo& model, const v1::ConditionalDensityRequest& request,
               const v1::ConditionalDensityResponse& response) {
  Sheet sheet;
  const bool dates = model.target_format() == v1::CELL_FORMAT_DATE;
  const auto add_targets = [&](const std::string& name, const auto& values) {
    dates ? sheet.Add(name, values, FormatDate) : sheet.Add(name, values);
  };
  add_targets("mean", response.mean());
  sheet.Add("sd", response.sd());
  for (const auto& each : response.quantiles())
    add_targets(QuantileName(each.level()), each.value());
  if (request.novelty()) sheet.Add("novelty", response.novelty());
  if (response.has_at_y() || request.y_from_table()) {
    const v1::DensityValues& at_y = response.at_y();
    sheet.Add("log_density", at_y.log_density());
    sheet.Add("cdf", at_y.cdf());
    if (request.anomaly()) sheet.Add("anomaly", at_y.anomaly());
    if (request.band() != 0) {
      sheet.Add("density", at_y.density());
      AddBand(at_y, sheet);
    }
    if (!response.masses().empty()) sheet.Add("is_mass", at_y.is_mass());
  }
  for (const auto& mass : response.masses()) {
    sheet.Add(fmt::format("mass_{}", mass.value()), mass.probability());
  }
  if (request.latent()) {
    add_targets("latent_mean", response.latent_mean());
    sheet.Add("latent_sd", response.latent_sd());
  }
  dates ? AddSamples(response, request.samples(), FormatDate, sheet)
        : AddSamples(response, request.samples(), std::identity(), sheet);
  for (int i = 0; i < response.function_draws_size(); ++i)
    add_targets(fmt::format("draw_{}", i + 1), response.function_draws(i).values());
  return sheet;
}

Sheet OfClasses(const v1::ConditionalDensityRequest& request, const v1::TargetAnswer& target) {
  Sheet sheet = OfClasses(target.classes(), request.band());
  if (request.y_from_table()) sheet.Add("log_density", target.density().at_y().log_density());
  const auto label = [&](double index) {
    return target.classes().classes().at(static_cast<int>(index)).label();
  };
  AddSamples(target.density(), request.samples(), label, sheet);
  return sheet;
}

// The columns of each of several targets start with its name.
Sheet OfTargets(const v1::ModelInfo& model, const v1::ConditionalDensityRequest& request,
                const v1::ConditionalDensityResponse& response) {
  if (response.targets().empty()) return OfNumber(model, request, response);
  Sheet sheet;
  for (const v1::ModelInfo& own : model.targets()) {
    for (const v1::TargetAnswer& each : response.targets()) {
      if (each.target() != own.target()) continue;
      sheet.Append(
          each.has_classes() ? OfClasses(request, each) : OfNumber(own, request, each.density()),
          each.target() + '_');
    }
  }
  if (request.y_from_table()) sheet.Add("log_density", response.log_density());
  return sheet;
}

Sheet OfEffects(const v1::ModelInfo& model, const v1::ExplainResponse& response) {
  Sheet sheet;
  if (!model.classes().empty()) sheet.Add("label", response.label());
  sheet.Add("answer", response.answer());
  sheet.Add("base", response.base());
  for (const auto& each : response.effects()) sheet.Add("effect_" + each.column(), each.value());
  for (int rank = 1; const v1::Reason& each : response.reasons()) {
    sheet.Add(fmt::format("reason_{}", rank), each.column());
    sheet.Add(fmt::format("effect_{}", rank++), each.effect());
  }
  return sheet;
}

}  // namespace

Sheet Tabulate(const v1::ModelInfo& /*model*/, const v1::PredictProbaRequest& request,
               const v1::PredictProbaResponse& response, Sheet kept) {
  Sheet sheet = OfClasses(response, request.band());
  if (!request.event().empty()) sheet.Add("event_probability", response.event_probability());
  return Joined(std::move(kept), std::move(sheet), request, response);
}

Sheet Tabulate(const v1::ModelInfo& model, const v1::ConditionalDensityRequest& request,
               const v1::ConditionalDensityResponse& response, Sheet kept) {
  if (request.grid_size() + request.grid_points() > 0) return Curves(request, response, kept);
  Sheet sheet = OfTargets(model, request, response);
  if (!request.event().empty()) sheet.Add("event_probability", response.event_probability());
  return Joined(std::move(kept), std::move(sheet), request, response);
}

Sheet Tabulate(const v1::ModelInfo& model, const v1::ExplainRequest& request,
               const v1::ExplainResponse& response, Sheet kept) {
  Sheet sheet;
  for (int k = 0; const v1::ExplainResponse& each : response.targets())
    sheet.Append(OfEffects(model.targets().at(k++), each), each.target() + '_');
  if (response.targets().empty()) {
    const auto named =
        std::ranges::find(model.targets(), Folded(request.target()),
                          [](const v1::ModelInfo& each) { return Folded(each.target()); });
    sheet = OfEffects(named == model.targets().end() ? model : *named, response);
  }
  return Joined(std::move(kept), std::move(sheet), request, response);
}

Sheet Tabulate(const v1::ModelInfo& model, const v1::TotalRequest& request,
               const v1::TotalResponse& response) {
  v1::ConditionalDensityRequest asked;
  asked.set_samples(request.samples());
  Sheet sheet;
  sheet.Add("rows", response.rows());
  sheet.Append(OfTargets(model, asked, response.totals()), "");
  Sheet values;
  if (!request.by().empty()) values.Add(request.by(), response.value());
  sheet.Prepend(std::move(values));
  return sheet;
}

std::string NoteOnUnseen(const std::string& column, size_t rows) {
  return fmt::format("column {}: {} with a category that the model never saw", Quoted(column),
                     Counted(rows, "row"));
}

void AskForDefaults(v1::ConditionalDensityRequest& request) {
  request.set_moments(true);
  request.set_novelty(true);
  if (!request.quantiles().empty()) return;
  for (const double level : {0.05, 0.5, 0.95}) request.add_quantiles(level);
}

}  // namespace gpserve::files
