// Every question can be ended, and asks before it takes much memory.

#include "core/api/supervisor.h"

#include "gmock/gmock.h"
#include "tests/core/synthetic.h"

namespace gpserve {
namespace {

using synthetic::Generate;
using synthetic::TableOf;

class Miser final : public Supervisor {
 public:
  Miser(size_t patience, size_t most_bytes) : patience_(patience), most_bytes_(most_bytes) {}

 private:
  bool Abandoned() override { return patience_ == 0 || --patience_ == 0; }

  absl::StatusOr<Loan> Lend(size_t bytes) override {
    if (bytes > most_bytes_) return absl::ResourceExhaustedError("too much");
    return nullptr;
  }

  size_t patience_;
  size_t most_bytes_;
};

class Supervised : public testing::Test {
 protected:
  const Fitted fitted =
      synthetic::FitY(Generate(100, 2, synthetic::Wave), {.task = Task::kRegress});
  const Model& model = *fitted.model;
  const Table many = TableOf(Generate(1000, 2, synthetic::Wave, 2));
  const Table one = many.WithRows({0});
};

TEST_F(Supervised, WorkEndsPartWay) {
  const std::vector<std::function<absl::Status()>> questions = {
      [&] { return model.ConditionalDensity(many, {}).status(); },
      [&] { return model.ConditionalDensity(one, {.grid_points = 100, .band = 0.9}).status(); },
      [&] { return model.ConditionalDensity(one, {.samples = 100'000}).status(); },
      [&] { return model.ConditionalDensity(one, {.function_draws = 1000}).status(); },
      [&] { return model.Explain(one, {}).status(); },
      [&] { return model.NewEvaluator()->Add(many); },
      [&] { return model.LogScores(many, 0).status(); },
      [&] { return model.Suggest(many, {.count = 100}).status(); },
      [&] { return model.Suggest({}, {.ranges = {{"x1", 0, 1}, {"x2", 0, 1}}}).status(); }};
  for (const auto& ask : questions) {
    EXPECT_TRUE(ask().ok());
    Miser miser(/*patience=*/10, SIZE_MAX);
    EXPECT_TRUE(absl::IsCancelled(ask())) << &ask - questions.data();
  }
}

TEST_F(Supervised, WorkThatGrowsAsTheSquareOfTheRowsAsksFirst) {
  Miser miser(SIZE_MAX, /*most_bytes=*/4 << 20);
  EXPECT_TRUE(model.ConditionalDensity(many, {}).ok());
  EXPECT_TRUE(
      absl::IsResourceExhausted(model.ConditionalDensity(many, {.function_draws = 1}).status()));
  EXPECT_TRUE(absl::IsResourceExhausted(
      model.Suggest(many, {.goal = Goal::kMaximize, .rule = Rule::kThompson}).status()));
}

TEST(Memory, AFitTakesFewerAnchorsRatherThanRefuse) {
  const auto rough = [](synthetic::Row x, Random& random) {
    return std::sin(9 * x[0]) * std::cos(9 * x[1] * x[2]) + (0.01 * random.Normal());
  };
  const Fitted fitted = synthetic::Must(Fit(TableOf(Generate(2000, 3, rough)), "y",
                                            {.task = Task::kRegress}, {.memory_bytes = 32 << 20}));
  EXPECT_LT(fitted.summary.options.anchors, 512);
  EXPECT_THAT(fitted.summary.warnings,
              testing::Contains(testing::HasSubstr("the memory allowed only")));
}

}  // namespace
}  // namespace gpserve
