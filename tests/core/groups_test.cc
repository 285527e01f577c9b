// Rows that belong together, generated so that the truth is known.
#include <gmock/gmock.h>

#include <cmath>

#include "core/data/errors.h"
#include "tests/core/synthetic.h"

namespace gpserve {
namespace {

using synthetic::Evaluate;
using synthetic::FitY;
using synthetic::NormalLoss;
using synthetic::TableOf;

// Trees, each measured yearly. Only the soil and the year matter, and each tree has a level of its
// own.
struct Orchard {
  double spread = 2;  // of the levels; the noise is 1
  double spread_of_slopes = 0;
  bool as_classes = false;

  std::vector<Column> Rows(int first_tree, int trees, uint64_t seed = 1) const {
    std::vector<Column> columns = {{"tree"}, {"soil"}, {"shade"}, {"year"}, {"y"}};
    Random noise(seed, first_tree);
    for (int tree = first_tree; tree < first_tree + trees; ++tree) {
      Random own(99, tree);
      const double soil = own.Normal();
      const double shade = own.Normal();
      const double level = (2 * soil) + (spread * own.Normal());
      const double slope = spread_of_slopes * own.Normal();
      for (int year = -5; year < 5; ++year) {
        const double y = level + (slope * year) + (2 * std::sin(year / 2.0)) + noise.Normal();
        columns[0].text.push_back("t" + std::to_string(tree));
        for (size_t j = 1;
             const double value : {soil, shade, 1.0 * year, as_classes ? 1.0 * (y > 0) : y})
          columns[j++].numbers.push_back(value);
      }
    }
    return columns;
  }
};

TEST(Groups, NewAndKnownGroupsGetTheirOwnSpreadAndTheSummarySaysBoth) {
  const Fitted fitted = FitY(Orchard().Rows(0, 80), {.group = "tree"});
  const double known = Evaluate(*fitted.model, Orchard().Rows(0, 80, /*seed=*/2)).scores.log_loss;
  const double fresh = Evaluate(*fitted.model, Orchard().Rows(1000, 400)).scores.log_loss;
  EXPECT_NEAR(known, NormalLoss(std::sqrt(1.1)), 0.06);
  EXPECT_NEAR(fresh, NormalLoss(std::sqrt(5)), 0.08);
  EXPECT_NEAR(fitted.summary.known_group_loss.value_or(0), known, 0.1);
  EXPECT_NEAR(fitted.summary.held_out_loss, fresh, 0.15);
  EXPECT_EQ(fitted.summary.groups, 80);
  EXPECT_LT(fitted.summary.columns[2].relevance, 0.05);

  std::vector<Column> nameless = Orchard().Rows(1000, 400);
  nameless.erase(nameless.begin());
  EXPECT_EQ(Evaluate(*fitted.model, nameless).scores.log_loss, fresh);
}

TEST(Groups, SharedValuesGiveUnitsAwayWithOrWithoutTheirNames) {
  for (const FitOptions& options : {FitOptions(), FitOptions{.ignore = {"tree"}}}) {
    const Fitted fitted = FitY(Orchard().Rows(0, 80), options);
    EXPECT_THAT(fitted.summary.group_columns, testing::UnorderedElementsAre("soil", "shade"));
    const double fresh = Evaluate(*fitted.model, Orchard().Rows(1000, 400)).scores.log_loss;
    EXPECT_NEAR(fresh, NormalLoss(std::sqrt(5)), 0.08);
    EXPECT_NEAR(fitted.summary.held_out_loss, fresh, 0.15);
    EXPECT_NEAR(Evaluate(*fitted.model, Orchard().Rows(0, 80, /*seed=*/2)).scores.log_loss,
                NormalLoss(std::sqrt(1.1)), 0.08);
  }
}

TEST(Groups, AReadingAndTheOneBeforeItNameNoUnit) {
  Random random(1);
  std::vector<Column> columns = {{"now"}, {"before"}, {"y"}};
  for (int row = 0; row < 600; ++row) {
    const auto now = static_cast<double>(random.Below(40));
    columns[0].numbers.push_back(now);
    columns[1].numbers.push_back(now + static_cast<double>(random.Below(4)));
    columns[2].numbers.push_back((now / 10) + random.Normal());
  }
  EXPECT_EQ(synthetic::FitY(columns).summary.groups, 0);
}

TEST(Groups, EachMayHaveASlopeOfItsOwn) {
  const Orchard orchard{.spread_of_slopes = 1};
  const Fitted fitted = FitY(orchard.Rows(0, 60), {.group = "tree"});
  EXPECT_NEAR(Evaluate(*fitted.model, orchard.Rows(0, 60, /*seed=*/2)).scores.log_loss,
              NormalLoss(std::sqrt(1.2)), 0.08);
  EXPECT_NEAR(synthetic::Coverage90(*fitted.model, orchard.Rows(1000, 400)), 0.9, 0.05);
}

TEST(Groups, AClassifierIsHonestAboutNewOnes) {
  const Orchard orchard{.as_classes = true};
  for (const FitOptions& options : {FitOptions{.group = "tree"}, FitOptions{.ignore = {"tree"}}}) {
    const Fitted fitted = FitY(orchard.Rows(0, 100), options);
    const double fresh = Evaluate(*fitted.model, orchard.Rows(1000, 500)).scores.log_loss;
    EXPECT_LT(fresh, 0.51);  // the truth has 0.46
    EXPECT_NEAR(fitted.summary.held_out_loss, fresh, 0.08);
    EXPECT_LT(Evaluate(*fitted.model, orchard.Rows(0, 100, /*seed=*/2)).scores.log_loss, 0.3);
  }
}

TEST(Groups, RepeatedRunsOfASmoothFunctionKeepTheirGp) {
  const auto law = [](synthetic::Row x, Random& random) {
    return std::sin(4 * x[0] * x[1] + 3 * x[0]) + (0.05 * random.Normal());
  };
  std::vector<Column> runs = synthetic::Generate(80, 2, law);
  Random random(3);
  for (size_t i = 0; i < 240; ++i) {
    const std::vector x = {runs[0].numbers[i], runs[1].numbers[i]};
    for (size_t j = 0; const double value : {x[0], x[1], law(x, random)})
      runs[j++].numbers.push_back(value);
  }
  EXPECT_LT(Evaluate(*FitY(runs).model, synthetic::Generate(1000, 2, law, 2)).scores.log_loss,
            NormalLoss(0.1));
}

TEST(Groups, EqualRowsAreSeparateObservations) {
  const auto visits = [](uint64_t seed) {
    std::vector<Column> columns = synthetic::Generate(
        3000, 1,
        [](synthetic::Row x, Random& random) {
          return synthetic::Poisson(std::exp(std::sin(50 * std::floor(15 * x[0]))), random);
        },
        seed);
    for (double& clinic : columns[0].numbers) clinic = std::floor(15 * clinic);
    return columns;
  };
  const Fitted fitted = FitY(visits(1), {.group = "x1"});
  EXPECT_NEAR(fitted.summary.known_group_loss.value_or(0),
              Evaluate(*fitted.model, visits(2)).scores.log_loss, 0.05);
}

TEST(Groups, AMissingOneNamesItsRow) {
  std::vector<Column> columns = Orchard().Rows(0, 5);
  columns[0].text[12] = "";
  EXPECT_THAT(FaultOf(Fit(TableOf(columns), "y", {.group = "tree"}).status()),
              testing::Optional(testing::FieldsAre("tree", 13)));
}

}  // namespace
}  // namespace gpserve
