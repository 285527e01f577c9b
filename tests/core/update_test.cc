#include <cmath>

#include "core/data/errors.h"
#include "gmock/gmock.h"
#include "tests/core/synthetic.h"

namespace gpserve {
namespace {

using synthetic::Generate;
using synthetic::Must;
using synthetic::TableOf;
using testing::HasSubstr;

class Updates : public testing::TestWithParam<synthetic::Law> {};

TEST_P(Updates, KeepUpWithAFullFit) {
  Table all = TableOf(Generate(1200, 3, GetParam()));
  Fitted latest = Must(Fit(all, "y", {.updatable = true}));
  for (uint64_t round = 0; round < 10; ++round) {
    const Table more = TableOf(Generate(all.rows() / 10, 3, GetParam(), 10 + round));
    latest = Must(Update(*Must(LoadModel(latest.model->Save())), more, {}));
    ASSERT_TRUE(all.Append(more).ok());
  }
  EXPECT_EQ(latest.summary.rows, all.rows());
  const std::vector<Column> fresh = Generate(4000, 3, GetParam(), 2);
  const double loss = synthetic::Evaluate(*latest.model, fresh).scores.log_loss;
  EXPECT_LT(loss, synthetic::Evaluate(*Must(Fit(all, "y")).model, fresh).scores.log_loss + 0.01);
  EXPECT_NEAR(latest.summary.held_out_loss, loss, 0.05);
}

TEST_P(Updates, LearnTheKernelAgainFromTheNewRows) {
  const Fitted first = Must(Fit(TableOf(Generate(1200, 3, GetParam())), "y", {.updatable = true}));
  const Fitted second = Must(Update(*first.model, TableOf(Generate(300, 3, GetParam(), 2)), {}));
  int kernels = 0;
  for (const auto& [name, value] : second.summary.hyperparameters) {
    if (name != "length_scale" && !name.ends_with("centre.length_scale")) continue;
    EXPECT_NE(value, first.summary.hyperparameters.at(name)) << name;
    ++kernels;
  }
  EXPECT_GT(kernels, 0);
}

INSTANTIATE_TEST_SUITE_P(Streamed, Updates,
                         testing::Values(synthetic::TwoClasses, synthetic::Wave));

// The class is the kind, and the price says nothing.
Table Stock(const std::vector<std::string>& kinds, const std::string& note) {
  Random random(kinds.size());
  std::vector<Column> columns = {{"kind"}, {"price"}, {note}, {"y"}};
  for (size_t row = 0; row < 40 * kinds.size(); ++row) {
    columns[0].text.push_back(kinds[row % kinds.size()]);
    columns[1].text.push_back(row % 9 == 0 ? "" : "$" + std::to_string(random.Below(900)));
    columns[2].text.emplace_back("private");
    columns[3].text.push_back("a " + columns[0].text.back());
  }
  return TableOf(columns);
}

TEST(Update, TakesInNewCategoriesAndClasses) {
  const FitOptions options{.ignore = {"note"}, .updatable = true};
  const Fitted first = Must(Fit(Stock({"pear", "plum"}, "note"), "y", options));
  const Fitted second = Must(Update(*first.model, Stock({"fig"}, "other"), options));
  const ClassAnswer answer =
      Must(second.model->PredictProba(Stock({"fig"}, "note").WithRows({1}), {}));
  ASSERT_EQ(answer.classes.size(), 3);
  EXPECT_EQ(answer.classes[0].label, "a fig");
  EXPECT_GT(answer.classes[0].probability[0], 0.9);
  EXPECT_EQ(second.summary.columns[1].format, CellFormat::kMoney);
  EXPECT_EQ(first.model->Save().children.at("history").front().children.at("columns").size(), 3);
}

TEST(Update, RefusesWhatItCannotDo) {
  std::vector<Column> columns = Generate(50, 2, synthetic::Wave);
  columns[1] = {"w", std::vector<double>(50, 1)};
  const FitOptions options{.task = Task::kRegress, .weight = "w", .updatable = true};
  const auto complaint = [&](const Fitted& fitted, std::vector<Column> more) {
    return std::string(Update(*fitted.model, TableOf(std::move(more)), options).status().message());
  };
  EXPECT_THAT(complaint(synthetic::FitY(columns, {.task = Task::kRegress}), columns),
              HasSubstr("--updatable"));
  const Fitted fitted = synthetic::FitY(columns, options);
  EXPECT_THAT(complaint(fitted, {columns[1], columns[2]}),
              HasSubstr(R"("x1": the table has no such column)"));
  columns[1].numbers[2] = -1;
  EXPECT_THAT(complaint(fitted, columns), HasSubstr(R"("w", row 3: the weight)"));
}

}  // namespace
}  // namespace gpserve
