#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "core/math/special.h"
#include "tests/core/synthetic.h"

namespace gpserve {
namespace {

using synthetic::Must;
using synthetic::TableOf;

// The price matters most, then the plan. The age does not matter.
std::vector<Column> Customers(size_t rows, uint64_t seed) {
  Random random(seed);
  std::vector<Column> columns = {{"price"}, {"plan"}, {"age"}, {"y"}};
  for (size_t i = 0; i < rows; ++i) {
    const double z = random.Normal();
    const bool monthly = random.Uniform() < 0.4;
    columns[0].numbers.push_back(50 * std::exp(0.4 * z));
    columns[1].text.emplace_back(monthly ? "monthly" : "yearly");
    columns[2].numbers.push_back(random.Uniform() < 0.1 ? NAN
                                                        : std::round(18 + (60 * random.Uniform())));
    columns[3].numbers.push_back(random.Uniform() < NormalCdf(z + (monthly ? 0.7 : 0) - 1) ? 1 : 0);
  }
  return columns;
}

class Drift : public testing::Test {
 protected:
  DriftReport Of(std::vector<Column> rows) const {
    const auto monitor = Must(model_->WatchDrift(fitted_.summary.columns));
    EXPECT_TRUE(monitor->Add(TableOf(std::move(rows))).ok());
    return Must(monitor->Result());
  }

 private:
  Fitted fitted_ = synthetic::FitY(Customers(1500, 1));
  std::shared_ptr<const Model> model_ = Must(LoadModel(fitted_.model->Save()));
};

TEST_F(Drift, SeldomAlarmsOnFreshRowsOfAnyNumber) {
  for (const size_t rows : {1U, 5U, 30U, 300U, 5000U}) {
    int alarms = 0;
    for (uint64_t seed = 2; seed < 42; ++seed) alarms += Of(Customers(rows, seed)).drifted ? 1 : 0;
    EXPECT_LE(alarms, 1) << rows;
  }
}

TEST_F(Drift, CatchesARiseAnEmptyColumnAndARenamedCategory) {
  std::vector<Column> rows = Customers(300, 2);
  for (double& price : rows[0].numbers) price *= 1.3;
  const DriftReport risen = Of(rows);
  EXPECT_TRUE(risen.drifted && risen.predictions.drifted);
  EXPECT_EQ(risen.columns[0].column, "price");
  EXPECT_FALSE(risen.columns[1].drifted);

  std::ranges::fill(rows[0].numbers, NAN);
  EXPECT_DOUBLE_EQ(Of(rows).columns[0].distance, 1);
  EXPECT_TRUE(Of(rows).drifted);

  rows = Customers(300, 2);
  std::ranges::replace(rows[1].text, std::string("monthly"), std::string("by month"));
  const Shift renamed = Of(rows).columns[0];
  EXPECT_TRUE(renamed.drifted);
  EXPECT_EQ(renamed.column, "plan");
  EXPECT_NEAR(renamed.distance, 0.4, 0.07);
}

TEST_F(Drift, RanksAShiftByHowMuchItsColumnMatters) {
  std::vector<Column> rows = Customers(1000, 2);
  for (double& price : rows[0].numbers) price *= 1.2;
  for (double& age : rows[2].numbers) age += 30;
  const DriftReport report = Of(rows);
  EXPECT_EQ(report.columns[0].column, "price");
  EXPECT_EQ(report.columns[1].column, "age");
  EXPECT_GT(report.columns[1].distance, report.columns[0].distance);
}

bool HasDrifted(const Fitted& fitted, std::vector<Column> rows) {
  const auto monitor = Must(fitted.model->WatchDrift(fitted.summary.columns));
  EXPECT_TRUE(monitor->Add(TableOf(std::move(rows))).ok());
  return Must(monitor->Result()).drifted;
}

TEST(DriftOfManyCategories, IsSeenOnlyWhenItIsThere) {
  for (const size_t levels : {40U, 150U}) {
    const auto shops = [&](uint64_t seed, const std::string& prefix = "shop") {
      Random random(seed);
      std::vector<Column> columns = {{"shop"}, {"y"}};
      for (int row = 0; row < 500; ++row) {
        const size_t shop = random.Below(levels);
        columns[0].text.push_back(prefix + std::to_string(shop));
        columns[1].numbers.push_back(random.Uniform() < (shop % 2 == 0 ? 0.9 : 0.1) ? 1 : 0);
      }
      return columns;
    };
    const Fitted fitted = synthetic::FitY(shops(1));
    int alarms = 0;
    for (uint64_t seed = 2; seed < 22; ++seed) alarms += HasDrifted(fitted, shops(seed)) ? 1 : 0;
    EXPECT_LE(alarms, 1) << levels;
    EXPECT_TRUE(HasDrifted(fitted, shops(2, "store"))) << levels;
  }
}

TEST(DriftOfAWeightedFit, IsFromTheTableAsItWas) {
  std::vector<Column> columns = Customers(1000, 1);
  Column weights{"w"};
  for (const double label : columns.back().numbers) weights.numbers.push_back(label == 1 ? 8 : 1);
  columns.push_back(weights);
  EXPECT_FALSE(HasDrifted(synthetic::FitY(columns, {.weight = "w"}), Customers(1000, 2)));
}

}  // namespace
}  // namespace gpserve
