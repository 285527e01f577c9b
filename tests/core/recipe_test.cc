// What tables of each shape are given.
#include "core/recipe/recipe.h"

#include <gtest/gtest.h>

#include "core/recipe/method.h"
#include "tests/core/synthetic.h"

namespace gpserve {
namespace {

Recipe RecipeFor(TableShape shape, FitOptions options = {}) {
  if (options.task == Task::kAuto)
    options.task = shape.classes > 0 ? Task::kClassify : Task::kDensity;
  return ChooseRecipe(shape, synthetic::Must(ChooseMethod(options, shape)));
}

TEST(Recipe, GivesAClassifierMoreAsItsRowsGrow) {
  for (const auto& [rows, steps] : std::initializer_list<std::pair<Index, const char*>>{
           {100, "learn the kernel on 100 rows; fit 100 rows exactly"},
           {400, "learn the kernel on 400 rows; fit 400 rows exactly"},
           {1000,
            "learn the kernel on 1000 rows; fit 1000 rows with 128 anchors, or up to 1000 if that "
            "gains"},
           {1'000'000,
            "learn the kernel on 4000 rows; fit 50000 rows with 128 anchors, or up to 2048 if that "
            "gains; stream the other rows"}}) {
    const GpRecipe gp = RecipeFor({rows, 5, 2}).classifier;
    EXPECT_EQ(gp.Describe(gp.phases.back().resolution.rows), steps);
  }
}

TEST(Recipe, NeverAsksForMoreRowsThanThereAreOrHoldsMoreThanItLearnsFrom) {
  Random random(1);
  for (int round = 0; round < 2000; ++round) {
    const TableShape shape{static_cast<Index>(std::exp(1 + (15 * random.Uniform()))),
                           static_cast<Index>(random.Below(40))};
    const Recipe recipe = RecipeFor(shape, {.anchors = random.Below(2) * random.Below(4000)});
    for (const GpRecipe* gp :
         {&recipe.classifier, &recipe.regression, &recipe.noise, &recipe.marginal_shape,
          &recipe.residual_shape, &recipe.latent.gp, &recipe.generalised}) {
      ASSERT_LE(gp->held_rows, shape.rows);
      for (const Phase& phase : gp->phases) ASSERT_LE(phase.resolution.rows, gp->held_rows);
      for (const Phase& phase : gp->refinements) ASSERT_LE(phase.resolution.rows, gp->held_rows);
      if (recipe.options.anchors > 0) {
        ASSERT_LE(gp->most_anchors, recipe.options.anchors);
      }
    }
  }
}

TEST(Recipe, ChecksByFoldsOnlyWhereLeavingOneOutWouldFlatter) {
  const auto recipe = [](Index rows, Index features) {
    return RecipeFor({rows, features, 0, static_cast<double>(rows)});
  };
  EXPECT_TRUE(recipe(200, 500).validation.refit && recipe(200, 500).stack.screened);
  EXPECT_FALSE(recipe(5000, 10).validation.refit || recipe(5000, 10).stack.screened);
  EXPECT_TRUE(recipe(5000, 10).stack.baseline_competes);
  EXPECT_FALSE(recipe(8, 1).stack.baseline_competes);
}

TEST(Recipe, IsWhatTheSummarySays) {
  const Fitted fitted = synthetic::FitY(synthetic::Generate(500, 2, synthetic::TwoClasses));
  EXPECT_EQ(fitted.summary.recipe.at("classes"), RecipeFor({500, 2, 2}).classifier.Describe(500));
}

}  // namespace
}  // namespace gpserve
