// Fits and asks a classifier in this process, with no server.

#include <iostream>

#include "core/data/errors.h"
#include "core/fit/fit.h"

namespace {

absl::Status Run() {
  using gpserve::Table;
  GPSERVE_ASSIGN_OR_RETURN(
      const Table training,
      Table::Create(
          {{.name = "hours", .numbers = {1, 2, 3, 4, 5, 6, 7, 8}},
           {.name = "passed", .text = {"no", "no", "no", "yes", "no", "yes", "yes", "yes"}}}));
  GPSERVE_ASSIGN_OR_RETURN(const gpserve::Fitted fitted, gpserve::Fit(training, "passed"));

  GPSERVE_ASSIGN_OR_RETURN(const Table rows, Table::Create({{.name = "hours", .numbers = {7}}}));
  GPSERVE_ASSIGN_OR_RETURN(const gpserve::ClassAnswer answer, fitted.model->PredictProba(rows, {}));
  for (const gpserve::ClassProbabilities& each : answer.classes) {
    std::cout << each.label << ' ' << each.probability[0] << '\n';
  }
  return absl::OkStatus();
}

}  // namespace

int main() {
  const absl::Status status = Run();
  if (!status.ok()) std::cerr << status << '\n';
  return status.ok() ? 0 : 1;
}
