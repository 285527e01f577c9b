#include "tests/core/messy_tables.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <sstream>

namespace gpserve::messy {
namespace {

constexpr size_t kFreshRows = 2000;

enum class Target : uint8_t {
  kTwoClasses,
  kManyClasses,
  kNormal,
  kFanned,
  kSkewed,
  kHeavyTailed,
  kTwoModes,
  kCounts,
  kOftenZero
};
constexpr std::array kTargetNames = {"two classes", "many classes", "normal",
                                     "fanned",      "skewed",       "heavy-tailed",
                                     "two modes",   "counts",       "often zero"};
enum class Signal : uint8_t { kNone, kLinear, kCurved, kInteraction, kSpread };
constexpr std::array kSignalNames = {"no signal", "linear", "curved", "interaction",
                                     "spread over all"};

class World {
 public:
  World(uint64_t seed, double most_cells) : random_(seed, /*stream=*/7), seed_(seed) {
    const double most_columns = Chance(0.3) ? 2000 : 20;
    columns_ = static_cast<size_t>(LogUniform(1, most_columns + 1));
    rows_ = static_cast<size_t>(
        LogUniform(20, std::clamp(most_cells / static_cast<double>(columns_), 20.0, 20'000.0)));
  }

  size_t rows() const { return rows_; }
  Target target() const { return target_; }
  FitOptions options() const {
    return {.task = target_ <= Target::kManyClasses ? Task::kClassify : Task::kDensity,
            .weight = weight_spread_ > 0 ? "w" : ""};
  }

  std::string Describe() const {
    std::ostringstream text;
    text.precision(2);
    text << "seed " << seed_ << ": " << rows_ << " x " << columns_ << ", "
         << kTargetNames.at(static_cast<size_t>(target_)) << ", "
         << kSignalNames.at(static_cast<size_t>(signal_)) << ", noise " << noise_;
    if (target_ == Target::kTwoClasses) text << ", shift " << imbalance_;
    if (target_ == Target::kManyClasses) text << ", " << classes_ << " classes";
    if (levels_ > 0) text << ", " << levels_ << " levels of sd " << level_spread_;
    if (gaps_ > 0) text << ", " << (markers_ ? "markers " : "gaps ") << gaps_;
    if (copies_ > 0) text << ", copies " << copies_;
    if (weight_spread_ > 0) text << ", weights " << weight_spread_;
    if (numbered_) text << ", numbered";
    return text.str();
  }

  std::vector<Column> Training() {
    std::vector<Column> table = Draw(rows_);
    if (weight_spread_ > 0) {
      table.push_back({"w"});
      for (size_t i = 0; i < rows_; ++i)
        table.back().numbers.push_back(1000 * std::exp(weight_spread_ * random_.Normal()));
    }
    for (size_t i = 0; i < rows_; ++i) {
      if (!Chance(copies_)) continue;
      for (Column& column : table)
        column.is_text() ? column.text.push_back(column.text[i])
                         : column.numbers.push_back(column.numbers[i]);
    }
    return Numbered(std::move(table), 0);
  }
  std::vector<Column> Fresh() { return Numbered(Draw(kFreshRows), 100'000); }

 private:
  bool Chance(double share) { return random_.Uniform() < share; }
  double LogUniform(double low, double high) {
    return low * std::pow(high / low, random_.Uniform());
  }

  std::vector<Column> Numbered(std::vector<Column> table, double first) const {
    if (!numbered_) return table;
    Column id{"id", std::vector<double>(table.front().size())};
    for (double& number : id.numbers) number = first++;
    table.push_back(std::move(id));
    return table;
  }

  // Of about unit variance. Each class has a function of its own.
  double Function(const std::vector<double>& x, size_t level, uint64_t which) const {
    const auto at = [&](uint64_t k) { return x[(k + which) % x.size()]; };
    Random fixed(seed_, 100 + which);
    double value = levels_ > 0 ? level_spread_ * Random(seed_ + level, 200 + which).Normal() : 0;
    if (signal_ == Signal::kLinear) value += (0.9 * at(0)) - (0.4 * at(1));
    if (signal_ == Signal::kCurved) value += std::sin(2 * at(0)) + (0.5 * std::abs(at(1)));
    if (signal_ == Signal::kInteraction) value += (0.6 * at(0)) + (0.8 * at(1) * at(2));
    if (signal_ != Signal::kSpread) return value;
    for (const double each : x)
      value += fixed.Normal() * each / std::sqrt(static_cast<double>(x.size()));
    return value;
  }

  double DrawTarget(const std::vector<double>& x, size_t level) {
    const double f = Function(x, level, 0);
    const double error = noise_ * random_.Normal();
    switch (target_) {
      case Target::kTwoClasses:
        return f + error > imbalance_ * std::hypot(noise_, signal_ == Signal::kNone ? 0 : 1) ? 1
                                                                                             : 0;
      case Target::kManyClasses: {
        std::vector<double> appeal(classes_);
        for (size_t c = 0; c < classes_; ++c)
          appeal[c] = Function(x, level, c) + (noise_ * random_.Normal());
        return static_cast<double>(std::ranges::max_element(appeal) - appeal.begin());
      }
      case Target::kFanned:
        return f + (error * std::exp(x[0] / 2));
      case Target::kSkewed:
        return std::exp((f + error) / 2);
      case Target::kHeavyTailed:
        return f + (error / std::sqrt(-std::log(random_.Uniform() * random_.Uniform()) / 2));
      case Target::kTwoModes:
        return f + error + (Chance(0.4) ? 4 : 0);
      case Target::kCounts:
        return std::floor(std::exp(1 + ((f + error) / 2)));
      case Target::kOftenZero:
        return std::max(f + error, 0.0);
      default:
        return f + error;
    }
  }

  std::vector<Column> Draw(size_t rows) {
    std::vector<Column> table = {{"y"}};
    for (size_t j = 0; j < columns_; ++j) table.push_back({"x" + std::to_string(j)});
    Column kind{"kind"};
    std::vector<double> x(columns_);
    for (size_t i = 0; i < rows; ++i) {
      for (size_t j = 0; j < columns_; ++j) {
        x[j] = random_.Normal();
        // The columns that matter most are the ones with gaps.
        const bool lost = j < 3 && Chance(gaps_);
        table[j + 1].numbers.push_back(lost ? (markers_ ? -9999 : NAN) : x[j]);
      }
      // Some levels are much commoner than others.
      const auto level =
          static_cast<size_t>(static_cast<double>(levels_) * std::pow(random_.Uniform(), 1.5));
      kind.text.push_back("k" + std::to_string(level));
      table[0].numbers.push_back(DrawTarget(x, level));
    }
    if (levels_ > 0) table.push_back(std::move(kind));
    return table;
  }

  Random random_;
  uint64_t seed_;
  size_t columns_ = 0;
  size_t rows_ = 0;
  Target target_ =
      Chance(0.2) ? Target::kTwoClasses : static_cast<Target>(random_.Below(kTargetNames.size()));
  Signal signal_ = static_cast<Signal>(random_.Below(kSignalNames.size()));
  double noise_ = LogUniform(0.1, 3);
  double imbalance_ = 1.3 * random_.Uniform();
  size_t classes_ = 3 + random_.Below(4);
  size_t levels_ = Chance(0.4) ? static_cast<size_t>(LogUniform(2, 2000)) : 0;
  double level_spread_ = LogUniform(0.1, 2);
  double gaps_ = Chance(0.3) ? LogUniform(0.005, 0.4) : 0;
  bool markers_ = Chance(0.3);
  double copies_ = Chance(0.25) ? std::min(LogUniform(0.1, 2), 1.0) : 0;
  double weight_spread_ = Chance(0.2) ? random_.Uniform() : 0;
  bool numbered_ = Chance(0.2);
};

// The log score of each fresh row. A class that training never saw is given none.
std::vector<double> LogScores(const Fitted& fitted, const std::vector<Column>& fresh) {
  const Table table = synthetic::TableOf(fresh);
  const std::vector<double>& y = fresh.front().numbers;
  if (fitted.summary.classes.empty())
    return synthetic::Must(fitted.model->ConditionalDensity(table, {.y = y})).at_y.log_density;
  std::vector<double> scores;
  for (const ClassProbabilities& of_class :
       synthetic::Must(fitted.model->PredictProba(table, {})).classes) {
    for (size_t i = 0; i < y.size(); ++i) {
      if (y[i] == std::stod(of_class.label)) scores.push_back(of_class.log_probability[i]);
    }
  }
  return scores;
}

void KeepKnownClasses(const FitSummary& summary, std::vector<Column>& fresh) {
  if (summary.classes.empty()) return;
  for (double& y : fresh.front().numbers) {
    if (std::ranges::none_of(summary.classes, [&](const ClassSummary& known) {
          return std::stod(known.label) == y;
        }))
      y = NAN;
  }
}

}  // namespace

Outcome Try(uint64_t seed, double most_cells) {
  World world(seed, most_cells);
  std::vector<Column> training = world.Training();
  // A tiny table can happen to have one class, which is refused.
  while (std::ranges::min(training[0].numbers) == std::ranges::max(training[0].numbers))
    training = world.Training();
  const Fitted fitted = synthetic::FitY(std::move(training), world.options());
  std::vector<Column> fresh = world.Fresh();
  KeepKnownClasses(fitted.summary, fresh);
  const Evaluation evaluation = synthetic::Evaluate(*fitted.model, fresh);

  const std::vector<double> scores = LogScores(fitted, fresh);
  double variance = 0;
  for (const double score : scores)
    variance +=
        std::pow(score + evaluation.scores.log_loss, 2) / static_cast<double>(scores.size());
  return {
      .description = world.Describe(),
      .rows = world.rows(),
      .continuous = world.target() >= Target::kNormal && world.target() <= Target::kTwoModes,
      .loss = evaluation.scores.log_loss,
      .baseline_loss = evaluation.baseline.log_loss,
      .coverage = evaluation.scores.coverage.empty() ? 0 : evaluation.scores.coverage[2].observed,
      .claimed_loss = fitted.summary.held_out_loss,
      .standard_error =
          std::sqrt((variance / static_cast<double>(world.rows())) + (variance / kFreshRows))};
}

}  // namespace gpserve::messy
