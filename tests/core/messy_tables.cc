#include "tests/core/messy_tables.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <sstream>
#include <utility>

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

// What ties rows together. The fit is told of it, and is scored on new groups or on later rows.
enum class Clustering : uint8_t { kNone, kGroups, kTime };

class World {
 public:
  World(uint64_t seed, double most_cells) : random_(seed, /*stream=*/7), seed_(seed) {
    const double most_columns = std::min(Chance(0.3) ? 2000.0 : 20.0, most_cells / 20);
    columns_ = static_cast<size_t>(LogUniform(1, most_columns + 1));
    rows_ = static_cast<size_t>(
        LogUniform(20, std::clamp(most_cells / static_cast<double>(columns_), 20.0, 20'000.0)));
    // Fewer than ten clusters say too little about the next one.
    if (clustering_ != Clustering::kNone)
      cluster_size_ = std::min(static_cast<size_t>(LogUniform(grouped() ? 2 : 1, 30)), rows_ / 10);
  }

  size_t rows() const { return rows_; }
  size_t cluster_size() const { return cluster_size_; }
  size_t clusters() const { return (rows_ + cluster_size_ - 1) / cluster_size_; }
  bool grouped() const { return clustering_ == Clustering::kGroups; }
  bool timed() const { return clustering_ == Clustering::kTime; }
  bool real_repeats() const { return piled_ > 0; }
  bool real_far_values() const { return far_ > 0; }
  bool continuous() const { return target_ >= Target::kNormal && target_ <= Target::kTwoModes; }
  FitOptions options() const {
    return {.task = target_ <= Target::kManyClasses ? Task::kClassify : Task::kDensity,
            .weight = weight_spread_ > 0 ? "w" : "",
            .time = timed() ? "day" : "",
            .group = grouped() ? "site" : ""};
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
    if (grouped() || timed()) {
      text << ", " << clusters() << (grouped() ? " groups" : " times") << " of sd "
           << cluster_spread_;
      if (levels_ > 0 && nested_) text << ", with levels of their own";
    }
    if (timed()) text << ", trend " << Trend() << ", week " << week_;
    if (real_repeats()) text << ", " << piles_ << " piles of " << piled_ << " in all";
    if (real_far_values()) text << ", far values " << far_;
    return text.str();
  }

  Columns Training() {
    Columns table = DrawRows(rows_, /*fresh=*/false);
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
  // Each pair of rows is a new cluster, so that no few clusters decide the score.
  Columns Fresh() { return Numbered(DrawRows(kFreshRows, /*fresh=*/true), 100'000); }

 private:
  // A row before its target is drawn.
  struct Subject {
    std::vector<double> x;
    size_t level = 0;
    size_t cluster = 0;
    size_t day = 0;
  };

  bool Chance(double share) { return random_.Uniform() < share; }
  double LogUniform(double low, double high) {
    return low * std::pow(high / low, random_.Uniform());
  }

  Columns Numbered(Columns table, double first) const {
    if (!numbered_) return table;
    Column id{"id", std::vector<double>(table.front().size())};
    for (double& number : id.numbers) number = first++;
    table.push_back(std::move(id));
    return table;
  }

  // Only where a shift leaves the loss as it was. Elsewhere no claim could foresee the later loss.
  double Trend() const { return continuous() && target_ != Target::kSkewed ? trend_ : 0; }

  double ClusterEffect(const Subject& subject, uint64_t which) const {
    if (clustering_ == Clustering::kNone) return 0;
    const double own =
        cluster_spread_ * Random(Random::Mix(seed_) + subject.cluster, 300 + which).Normal();
    if (grouped()) return own;
    return own + (Trend() * static_cast<double>(subject.day) / static_cast<double>(clusters())) +
           ((subject.day + which) % 7 < 2 ? week_ : 0);
  }

  // Of about unit variance. Each class has a function of its own.
  double Function(const Subject& subject, uint64_t which) const {
    const std::vector<double>& x = subject.x;
    const auto at = [&](uint64_t k) { return x[(k + which) % x.size()]; };
    Random fixed(seed_, 100 + which);
    double value = ClusterEffect(subject, which);
    if (levels_ > 0) value += level_spread_ * Random(seed_ + subject.level, 200 + which).Normal();
    if (signal_ == Signal::kLinear) value += (0.9 * at(0)) - (0.4 * at(1));
    if (signal_ == Signal::kCurved) value += std::sin(2 * at(0)) + (0.5 * std::abs(at(1)));
    if (signal_ == Signal::kInteraction) value += (0.6 * at(0)) + (0.8 * at(1) * at(2));
    if (signal_ != Signal::kSpread) return value;
    for (const double each : x)
      value += fixed.Normal() * each / std::sqrt(static_cast<double>(x.size()));
    return value;
  }

  double DrawTarget(const Subject& subject) {
    const double f = Function(subject, 0);
    const double error = noise_ * random_.Normal();
    switch (target_) {
      case Target::kTwoClasses:
        return f + error > imbalance_ * std::hypot(noise_, signal_ == Signal::kNone ? 0 : 1) ? 1
                                                                                             : 0;
      case Target::kManyClasses: {
        std::vector<double> appeal(classes_);
        for (size_t c = 0; c < classes_; ++c)
          appeal[c] = Function(subject, c) + (noise_ * random_.Normal());
        return static_cast<double>(std::ranges::max_element(appeal) - appeal.begin());
      }
      case Target::kFanned:
        return f + (error * std::exp(subject.x[0] / 2));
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

  Subject DrawSubject(size_t cluster, size_t day, Random& random) const {
    Subject subject{std::vector<double>(columns_), 0, cluster, day};
    // Every other predictor describes the group, and not the row.
    Random of_group(Random::Mix(seed_) + cluster, 400);
    for (size_t j = 0; j < columns_; ++j)
      subject.x[j] = (grouped() && j % 2 == 1 ? of_group : random).Normal();
    // Some levels are much commoner than others.
    subject.level =
        static_cast<size_t>(static_cast<double>(levels_) * std::pow(random.Uniform(), 1.5));
    // A level belongs to one group, or lasts for five days.
    if (nested_ && grouped()) subject.level = (3 * cluster) + (subject.level % 3);
    if (nested_ && timed()) subject.level = (3 * (day / 5)) + (subject.level % 3);
    return subject;
  }

  // Rows of a pile have equal predictors. If the target has ties, they nearly all have its usual
  // value, whatever their neighbours have.
  double DrawFromPile(Subject& subject) {
    Random of_pile(seed_, 500 + random_.Below(piles_));
    subject = DrawSubject(subject.cluster, subject.day, of_pile);
    return continuous() || Chance(0.03) ? DrawTarget(subject) : 0;
  }

  // The first predictor may be one of two far values, which act as large ordinary ones would. Some
  // fresh rows fall just short of them.
  double DrawApart(Subject& subject, bool fresh) {
    const bool far = Chance(far_);
    const bool farther = Chance(0.5);
    if (far) subject.x[0] = farther ? 3 : 2;
    const double y = DrawTarget(subject);
    if (far) subject.x[0] = (farther ? 900 : 300) - (fresh && Chance(0.25) ? 1 : 0);
    // The columns that matter most are the ones with gaps.
    for (size_t j = 0; j < std::min<size_t>(columns_, 3); ++j) {
      if (Chance(gaps_)) subject.x[j] = markers_ ? -9999 : NAN;
    }
    return y;
  }

  Columns DrawRows(size_t rows, bool fresh) {
    Columns table = {{"y"}};
    for (size_t j = 0; j < columns_; ++j) table.push_back({"x" + std::to_string(j)});
    Column kind{"kind"};
    Column site{"site"};
    Column days{"day"};
    for (size_t i = 0; i < rows; ++i) {
      const size_t cluster = fresh ? clusters() + (i / 2) : i / cluster_size_;
      // A forecast reaches a tenth as far as the training rows do.
      const size_t day = fresh ? clusters() + ((i / 2) % (clusters() / 10)) : cluster;
      Subject subject = DrawSubject(cluster, day, random_);
      table[0].numbers.push_back(Chance(piled_) ? DrawFromPile(subject)
                                                : DrawApart(subject, fresh));
      for (size_t j = 0; j < columns_; ++j) table[j + 1].numbers.push_back(subject.x[j]);
      kind.text.push_back("k" + std::to_string(subject.level));
      site.text.push_back("s" + std::to_string(cluster));
      days.numbers.push_back(static_cast<double>(day));
    }
    if (levels_ > 0) table.push_back(std::move(kind));
    if (grouped()) table.push_back(std::move(site));
    if (timed()) table.push_back(std::move(days));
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
  Clustering clustering_ =
      Chance(0.3) ? static_cast<Clustering>(1 + random_.Below(2)) : Clustering::kNone;
  size_t cluster_size_ = 1;
  double cluster_spread_ = LogUniform(0.1, 1.5);
  bool nested_ = Chance(0.5);
  double trend_ = Chance(0.5) ? random_.Normal() : 0;  // over all the training rows
  double week_ = Chance(0.5) ? random_.Uniform() : 0;
  double piled_ = Chance(0.15) ? LogUniform(0.1, 0.7) : 0;
  size_t piles_ = 1 + random_.Below(4);
  double far_ = Chance(0.15) ? LogUniform(0.02, 0.25) : 0;
};

// Of the claim less the loss on the fresh rows. Their pairs show how alike the scores within a
// cluster are.
double StandardError(const World& world, const std::vector<double>& scores, double loss) {
  const auto deviation = [&](size_t i) { return std::isnan(scores[i]) ? 0 : scores[i] + loss; };
  double variance = 0;
  double covariance = 0;
  for (size_t i = 0; i < kFreshRows; ++i) {
    variance += deviation(i) * deviation(i) / kFreshRows;
    covariance += deviation(i) * deviation(i ^ 1U) / kFreshRows;
  }
  covariance = world.grouped() || world.timed() ? std::max(covariance, 0.0) : 0;
  // Only the later part of a table can be held out of a forecast.
  const double held_out = static_cast<double>(world.rows()) * (world.timed() ? 0.3 : 1);
  const auto others = static_cast<double>(world.cluster_size() - 1);
  return std::sqrt(((variance + (others * covariance)) / held_out) +
                   ((variance + covariance) / kFreshRows));
}

// A class that training never saw is given no score.
void KeepKnownClasses(const FitSummary& summary, Columns& fresh) {
  if (summary.classes.empty()) return;
  for (double& y : fresh.front().numbers) {
    if (std::ranges::none_of(summary.classes, [&](const ClassSummary& known) {
          return std::stod(known.label) == y;
        }))
      y = NAN;
  }
}

}  // namespace

Draw Normal(double mean, double sd, Random& random) {
  const double z = random.Normal();
  return {mean + (sd * z), (z * z / 2) + std::log(sd * std::sqrt(2 * std::numbers::pi))};
}

Draw Bernoulli(double probability, Random& random) {
  return random.Uniform() < probability ? Draw{1, -std::log(probability)}
                                        : Draw{0, -std::log1p(-probability)};
}

Draw Poisson(double mean, Random& random) {
  const double count = synthetic::Poisson(mean, random);
  return {count, mean - (count * std::log(mean)) + std::lgamma(count + 1)};
}

Draw Binomial(int trials, double probability, Random& random) {
  Draw sum;
  for (int k = 0; k < trials; ++k) {
    const Draw trial = Bernoulli(probability, random);
    sum.value += trial.value;
    sum.loss += trial.loss;
  }
  sum.loss -=
      std::lgamma(trials + 1) - std::lgamma(sum.value + 1) - std::lgamma(trials - sum.value + 1);
  return sum;
}

double Logistic(double logit) { return 1 / (1 + std::exp(-logit)); }

double Uniform(double low, double high, Random& random) {
  return low + ((high - low) * random.Uniform());
}

double Whole(int low, int high, Random& random) {
  return std::floor(Uniform(low, high + 1, random));
}

double Rounded(double value, int decimals) {
  const double scale = std::pow(10, decimals);
  return std::round(value * scale) / scale;
}

Sample Tabulate(size_t rows, uint64_t seed,
                const std::function<Observation(size_t row, Random& random)>& observe) {
  Sample sample;
  Random random(seed);
  for (size_t row = 0; row < rows; ++row) {
    auto [cells, y] = observe(row, random);
    cells.push_back({"y", y.value});
    sample.true_loss += y.loss / static_cast<double>(rows);
    for (size_t j = 0; j < cells.size(); ++j) {
      if (row == 0) sample.columns.push_back({cells[j].column});
      if (const double* number = std::get_if<double>(&cells[j].value)) {
        sample.columns[j].numbers.push_back(*number);
      } else {
        sample.columns[j].text.push_back(std::get<std::string>(cells[j].value));
      }
    }
  }
  return sample;
}

Columns WithRows(Columns columns, const std::vector<size_t>& rows) {
  for (Column& column : columns) column = column.WithRows(rows);
  return columns;
}

std::vector<double> LogScores(const Fitted& fitted, const Columns& rows) {
  return synthetic::Must(fitted.model->LogScores(synthetic::TableOf(rows), /*first_row=*/0));
}

double Loss(const Fitted& fitted, const Columns& rows) {
  return synthetic::Evaluate(*fitted.model, rows).scores.log_loss;
}

std::vector<std::string> Faults(const Fitted& fitted, const Columns& fresh, const Limits& limits) {
  const Scores scores = synthetic::Evaluate(*fitted.model, fresh).scores;
  std::vector<std::string> faults;
  const auto require = [&](bool holds, const std::string& what, double found, double wanted) {
    if (!holds)
      faults.push_back(what + " is " + std::to_string(found) + ", against " +
                       std::to_string(wanted));
  };
  require(scores.log_loss < limits.loss, "the loss", scores.log_loss, limits.loss);
  const double claim = fitted.summary.held_out_loss;
  require(claim > scores.log_loss - limits.optimism, "the claimed loss", claim, scores.log_loss);
  if (!scores.coverage.empty()) {
    const double coverage = scores.coverage[2].observed;
    require(std::abs(coverage - 0.9) <= limits.coverage_error, "the coverage", coverage, 0.9);
  }
  const double loaded = Loss({synthetic::Must(LoadModel(fitted.model->Save())), {}}, fresh);
  require(loaded == scores.log_loss, "the loaded model's loss", loaded, scores.log_loss);
  return faults;
}

Outcome Try(uint64_t seed, double most_cells) {
  World world(seed, most_cells);
  Columns training = world.Training();
  // A table can happen to have one class, which is refused.
  if (std::ranges::min(training[0].numbers) == std::ranges::max(training[0].numbers))
    return Try(Random::Mix(seed), most_cells);
  const Fitted fitted = synthetic::FitY(std::move(training), world.options());
  Columns fresh = world.Fresh();
  KeepKnownClasses(fitted.summary, fresh);
  const Evaluation evaluation = synthetic::Evaluate(*fitted.model, fresh);

  return {
      .description = world.Describe(),
      .grouped = world.grouped(),
      .timed = world.timed(),
      .real_repeats = world.real_repeats(),
      .real_far_values = world.real_far_values(),
      .clusters = world.clusters(),
      .continuous = world.continuous(),
      .loss = evaluation.scores.log_loss,
      .baseline_loss = evaluation.baseline.log_loss,
      .coverage = evaluation.scores.coverage.empty() ? 0 : evaluation.scores.coverage[2].observed,
      .claimed_loss = fitted.summary.held_out_loss,
      .standard_error = StandardError(world, LogScores(fitted, fresh), evaluation.scores.log_loss)};
}

}  // namespace gpserve::messy
