// What says nothing new about a table must change no answer.
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "tests/core/messy_tables.h"

namespace gpserve {
namespace {

using messy::Bernoulli;
using messy::Columns;
using messy::Logistic;
using messy::LogScores;
using messy::Normal;
using messy::Observation;
using messy::Rounded;
using messy::Tabulate;
using messy::Uniform;
using messy::WithRows;
using synthetic::FitY;

enum class Target : uint8_t { kClasses, kNumbers, kCounts };

// Thresholds, which trees gain on, and a category.
Columns Thresholds(size_t rows, Target target, uint64_t seed) {
  return Tabulate(rows, seed,
                  [&](size_t /*row*/, Random& random) {
                    Observation observation;
                    std::vector<double> x;
                    for (const char* name : {"d", "a", "e", "c", "b"}) {
                      x.push_back(Rounded(Uniform(-1, 1, random), 3));
                      observation.cells.push_back({name, x.back()});
                    }
                    const size_t level = random.Below(4);
                    observation.cells.push_back({"kind", "k" + std::to_string(level)});
                    const double f = synthetic::Rules(x) + (level == 0 ? 1 : 0) - 1.5;
                    if (target == Target::kClasses)
                      observation.y = Bernoulli(Logistic(3 * f), random);
                    if (target == Target::kNumbers) observation.y = Normal(f, 0.3, random);
                    if (target == Target::kCounts)
                      observation.y = messy::Poisson(std::exp(f / 2), random);
                    return observation;
                  })
      .columns;
}

TEST(ColumnOrder, ChangesNoAnswer) {
  for (const Target target : {Target::kClasses, Target::kNumbers, Target::kCounts}) {
    SCOPED_TRACE(static_cast<int>(target));
    // The last 30 rows are copies, but for their first cell.
    std::vector<size_t> rows(180);
    for (size_t row = 0; row < rows.size(); ++row) rows[row] = row % 150;
    Columns columns = WithRows(Thresholds(150, target, 1), rows);
    std::reverse(columns[0].numbers.begin() + 150, columns[0].numbers.end());

    const Columns fresh = Thresholds(20, target, 2);
    const Fitted fitted = FitY(columns);
    std::ranges::reverse(columns);
    const Fitted reversed = FitY(columns);
    EXPECT_EQ(LogScores(reversed, fresh), LogScores(fitted, fresh));
    EXPECT_EQ(reversed.summary.held_out_loss, fitted.summary.held_out_loss);
    EXPECT_EQ(reversed.summary.copied_rows, fitted.summary.copied_rows);
  }
}

void ExpectSameAnswers(Target target, Task task, std::vector<FitOptions> defaults) {
  const Columns columns = Thresholds(120, target, 1);
  const Columns fresh = Thresholds(20, target, 2);
  const Fitted automatic = FitY(columns, {.task = task});
  for (size_t k = 0; k < defaults.size(); ++k) {
    SCOPED_TRACE(k);
    defaults[k].task = task;
    const Fitted named = FitY(columns, defaults[k]);
    EXPECT_EQ(LogScores(named, fresh), LogScores(automatic, fresh));
    EXPECT_EQ(named.summary.held_out_loss, automatic.summary.held_out_loss);
  }
}

TEST(NamingADefault, ChangesNoClassifier) {
  ExpectSameAnswers(Target::kClasses, Task::kClassify,
                    {{.kernel = Kernel::kAdaptive},
                     {.hyper = Hyper::kMode},
                     {.inference = Inference::kEp},
                     {.link = Link::kProbit},
                     {.trees = Trees::kOn}});
}

TEST(NamingADefault, ChangesNoDensity) {
  ExpectSameAnswers(Target::kNumbers, Task::kDensity,
                    {{.kernel = Kernel::kAdaptive},
                     {.hyper = Hyper::kMode},
                     {.inference = Inference::kLaplace},
                     {.family = Family::kLogistic},
                     {.form = Form::kStretched},
                     {.base = Base::kStacked}});
}

TEST(NamingADefault, ChangesNoModelOfCounts) {
  ExpectSameAnswers(Target::kCounts, Task::kDensity,
                    {{.kernel = Kernel::kAdaptive,
                      .hyper = Hyper::kMode,
                      .inference = Inference::kLaplace,
                      .family = Family::kLogistic,
                      .form = Form::kStretched,
                      .base = Base::kStacked}});
}

TEST(NamingADefault, ChangesNoRegression) {
  ExpectSameAnswers(Target::kNumbers, Task::kRegress,
                    {{.kernel = Kernel::kAdaptive,
                      .hyper = Hyper::kMode,
                      .inference = Inference::kExact,
                      .mean = Mean::kConstant}});
}

}  // namespace
}  // namespace gpserve
