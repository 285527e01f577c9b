#include "tests/core/synthetic.h"

#include <cmath>
#include <numbers>
#include <utility>

namespace gpserve::synthetic {

std::vector<Column> Generate(size_t rows, size_t predictors, const Law& law, uint64_t seed) {
  std::vector<Column> columns;
  columns.reserve(predictors + 1);
  for (size_t j = 1; j <= predictors; ++j) columns.push_back({"x" + std::to_string(j)});
  columns.push_back({"y"});
  Random random(seed);
  std::vector<double> x(predictors);
  for (size_t i = 0; i < rows; ++i) {
    for (size_t j = 0; j < predictors; ++j) {
      x[j] = (2 * random.Uniform()) - 1;
      columns[j].numbers.push_back(x[j]);
    }
    columns.back().numbers.push_back(law(x, random));
  }
  return columns;
}

Table TableOf(std::vector<Column> columns) { return Must(Table::Create(std::move(columns))); }

Fitted FitY(std::vector<Column> columns, const FitOptions& options) {
  return Must(Fit(TableOf(std::move(columns)), "y", options));
}

Evaluation Evaluate(const Model& model, std::vector<Column> columns) {
  const std::unique_ptr<Evaluator> evaluator = model.NewEvaluator();
  const absl::Status added = evaluator->Add(TableOf(std::move(columns)));
  return Must(added.ok() ? evaluator->Result() : added);
}

double Poisson(double rate, Random& random) {
  double count = 0;
  for (double time = -std::log(random.Uniform()); time < rate; ++count)
    time -= std::log(random.Uniform());
  return count;
}

double NormalLoss(double sd) {
  return std::log(sd * std::sqrt(2 * std::numbers::pi * std::numbers::e));
}

double Coverage90(const Model& model, std::vector<Column> columns) {
  return Evaluate(model, std::move(columns)).scores.coverage.at(2).observed;
}

double TwoClassesTruth(Row x) { return 1 / (1 + std::exp(-(3 * std::sin(3 * x[0])) - (2 * x[1]))); }

double TwoClasses(Row x, Random& random) { return random.Uniform() < TwoClassesTruth(x) ? 1 : 0; }

double ThreeClasses(Row x, Random& random) {
  const double across = x[0] + (0.2 * random.Normal());
  const double angle = std::atan2(x[1] + (0.2 * random.Normal()), across);
  return std::floor(1.5 * ((angle / std::numbers::pi) + 1));
}

double Wave(Row x, Random& random) { return std::sin(3 * x[0]) + (0.2 * random.Normal()); }

double Branches(Row x, Random& random) {
  const double side = random.Uniform() < 0.5 ? -1 : 1;
  return (side * (1.5 + x[0])) + (0.2 * random.Normal());
}

double TwoBumps(Row /*x*/, Random& random) {
  const double centre = random.Uniform() < 0.5 ? -2 : 2;
  return centre + (0.5 * random.Normal());
}

double Rules(Row x) {
  return (x[0] > 0.3 ? 1 : 0) + (std::abs(x[1]) < 0.4 ? 1 : 0) +
         (x[2] > -0.2 && x[3] < 0.1 ? 1 : 0);
}

}  // namespace gpserve::synthetic
