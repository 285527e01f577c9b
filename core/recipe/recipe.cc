// Every number that says what a table of some shape will get, each with its reason. Those of each
// GP are in gp_recipes.cc.

#include "core/recipe/recipe.h"

#include <algorithm>
#include <cmath>

#include "core/api/limits.h"
#include "core/recipe/gp_recipes.h"
#include "core/recipe/method.h"

namespace gpserve {
namespace {

// Trees learn from no more rows than this, and each member holds a score for each row and class.
constexpr Index kBoostedRows = 200'000;
constexpr Index kBoostedScores = 1'000'000;
constexpr Index kMostBoostedClasses = 128;

// The chains pay for each anchor and cosine thousands of times, so they get no more than they need.
SamplingRecipe ForSampling(const Case& c) {
  const std::vector<Index> sizes = {128, 96, 64, 48, 32, 24};
  SamplingRecipe sampling{static_cast<Index>(limits::kSampledAnchors), {}, sizes, 0.005};
  if (c.options.task != Task::kClassify) {
    // Most draws fail to have monotone tails, and without predictors a draw costs little.
    sampling.draws = c.options.tails == Tails::kMonotone ? 8000 : 2000;
    if (!c.plain) sampling.draws = 192;
    if (!c.anchors_named) sampling.smaller_anchors = sizes;
    return sampling;
  }
  // Unless the hyperparameters are fixed, each step has to factorise the anchors afresh.
  const bool fixed = c.options.amplitude > 0 && c.options.length_scale > 0 &&
                     KernelNamed(c.options.kernel).shape_prior.spread == 0;
  if (!fixed && !c.anchors_named) {
    sampling.anchors = c.Rows(192);
    if (c.shape.rows > sampling.anchors) sampling.smaller_anchors = sizes;
  }
  // A prediction costs draws times functions.
  sampling.draws = std::min<Index>(
      fixed ? 2048 : 512, 8192 / std::max<Index>(c.shape.classes == 2 ? 1 : c.shape.classes, 1));
  return sampling;
}

TreesRecipe ForTrees(const Case& c) {
  // Fewer rows could neither grow trees nor tell whether they help. Each leaf stores every class.
  if (c.options.trees != Trees::kOn || c.plain || c.shape.weight < 60 || c.shape.rows < 20 ||
      c.shape.classes > kMostBoostedClasses)
    return {};
  const bool classify = c.shape.classes > 0;
  const bool regress = c.options.task == Task::kRegress;
  const Index outputs = c.shape.classes > 2 ? c.shape.classes : 1;
  const Index rows = c.Rows(std::min(kBoostedRows, kBoostedScores / outputs));
  const auto n = static_cast<double>(rows);
  // Few labels are too precious for a member to go without a fifth of them.
  const int members = classify && rows < 4000 ? 10 : 5;
  const BoostingRecipe boosting{
      .members = members,
      .rows = rows,
      .bins = std::clamp<Index>(std::lround(2 * std::sqrt(n)), 16, 254),
      .depth = 5 + (rows >= 1000 ? 1 : 0) + (rows >= 4000 && outputs <= 8 ? 1 : 0),
      // What a few rows have not said by then is smooth, and the GP's to find. For many, time and
      // the model's size set the limit.
      .most_rounds =
          std::min({std::clamp<Index>(rows, 200, (classify ? 4000 : 2500) / members),
                    300'000'000 / (rows * (outputs + 2)), 150'000 / (members * outputs)}),
      .least_gain = classify ? 1.5e-5 : 3e-5,
      .rate = 0.1,
      // A number's trees have a GP beside them for what bold steps miss.
      .cautious_rounds = classify ? 100.0 : 40.0,
      .ridge = classify ? 1.5 : 3,
      .jitter = 0.1,
      // A label says less than a number.
      .sampled_rows = std::min(0.6 * n, (classify ? 100 : 50) * std::sqrt(n)),
      .sampled_axes = 2.5,
      // Classes more often turn on an exact threshold.
      .sampled_cuts = classify ? 2000 : 480};
  // Smaller tables are screened in folds, which the choice of features has not seen.
  const bool screen = !regress && c.RowsForEachFeature() < 50 &&
                      (c.shape.rows >= 800 || (c.shape.rows >= 200 && c.RowsForEachFeature() >= 8));
  // Whoever asks for a regression wants a smooth function, and along one feature a GP sees nearly
  // all that trees can. Elsewhere any gain will do, since one member's scores understate the mean
  // of them all.
  const double least_errors = regress || (!classify && c.shape.features == 1) ? 2 : 0;
  return {.boosting = boosting,
          .screen = screen,
          .screened_gain = 0.97,
          .nats_for_each_feature = 0.3,
          .least_gain = 0.0003,
          .least_errors = least_errors,
          .least_share = 0.05};
}

ProjectionRecipe ForProjection(const Case& c) {
  constexpr Index kRowsOfAFold = 1000;
  // A classifier that is only a part of a density has too little to gain.
  const bool is_part = c.shape.classes > 0 && c.options.task != Task::kClassify;
  if (is_part || c.shape.features < 2 || c.shape.features > 512 || c.shape.rows < 100) return {};
  return {.folds = c.shape.rows < 2 * kRowsOfAFold ? 4 : 2,
          .turns = 4,
          .learning_rows = kRowsOfAFold,
          .rows = c.Rows(10'000),
          .most_exact_rows = 2000,
          .anchors = 1024,
          .directions = 64,
          .most_unexplained = 0.15,
          .least_gain = 0.002,
          .least_nats = 2};
}

// Too few rows can check nothing, and the priors do better alone.
bool HasRowsToCheck(const Case& c) { return c.shape.rows >= 16 || c.shape.weight >= 16; }
bool IsChecked(const Case& c) { return !c.plain && c.IsDefault() && HasRowsToCheck(c); }

ValidationRecipe ForValidation(const Case& c) {
  // A classifier's length scales are held together by their prior, but a density has three sets.
  const bool many_parameters =
      IsChecked(c) &&
      c.RowsForEachFeature() < (c.shape.classes > 0 && c.shape.rows > 100 ? 0 : 40) &&
      c.shape.weight < 200.0 * static_cast<double>(c.shape.features);
  // Trees spare a density its folds, and it is then charged for that.
  const bool by_trees = ForTrees(c).screen;
  // The prior's mean and amplitude have seen every row.
  constexpr double kShared = 2;
  return {.refit = many_parameters && !by_trees,
          .refit_terms = IsChecked(c) && !c.shape.tied && c.shape.weight < 1000,
          .folds = c.shape.rows < 100 ? 10 : 5,  // a fold must leave nearly all of a small table
          .scored_rows = c.Rows(1000),
          .group_folds = c.shape.rows > 5000 ? 2 : 5,
          .forward_folds = c.shape.rows > 5000 ? 2 : 3,
          .rows_scored_apart = c.shape.expects_later ? 7000 : 15'000,
          .forward_rows = 3000,
          .gp_optimism = kShared + (many_parameters && by_trees ? c.Optimism() : 0),
          .terms_optimism = kShared + c.OptimismOfFeatures(),
          .unchecked_optimism = c.Optimism()};
}

// A member must earn its place. Each costs time in every answer, and one with a tiny weight would
// still swell the standard deviation of a much sharper partner.
constexpr WeighingRecipe kWeighing{.gain_to_keep = 0.003, .nats_to_keep = 2, .even_share = 0.2};

StackRecipe ForStack(const Case& c) {
  const FitOptions& o = c.options;
  const bool regress = o.task == Task::kRegress;
  const bool open = LeavesMethodOpen(o, c.plain);
  // Screening, the series of errors and the baseline would take each target at its face value.
  const bool face_value = o.exposure.empty() && o.censored.empty();
  const bool gated =
      face_value && (o.time.empty() || o.task != Task::kDensity) && IsChecked(c) && !regress;
  StackRecipe stack{
      .gp = !c.plain && (face_value || HasRowsToCheck(c)),
      .timeless = face_value && c.shape.expects_later,
      // A shift of the whole distribution would not be proportional to an exposure.
      .extrapolates = open && !regress && o.exposure.empty(),
      // A search must not lose a feature that only its few first trials found idle.
      // Nor may tied rows, which flatter the features that tell them apart.
      .screened = face_value && IsChecked(c) && c.RowsForEachFeature() < 50 &&
                  c.shape.features >= (regress ? 20 : 5) && !c.shape.tied && !ForTrees(c).screen,
      // With more rows, a GP finds any line itself. More features would not all get one.
      .linear = gated && open && o.trees == Trees::kOn && !c.shape.tied &&
                c.RowsForEachFeature() < 50 && c.shape.rows <= 1000 && c.shape.features <= 200,
      .counts = c.shape.tied || (gated && open),
      // With a fixed length scale, a misfit may well be the kernel's.
      .heavy_tails = regress && o.length_scale == 0,
      .baseline_competes = gated || (face_value && c.plain),
      .like_training = kWeighing,
      .new_groups = kWeighing,
      .baseline_may_take_new_groups = o.exposure.empty() && !regress,
      // A few origins say little of the next, so the members are averaged. But a classifier that is
      // sure and wrong costs much, so there the first answers alone unless it is plainly beaten.
      .later = {.least_errors = c.shape.classes > 0 ? 2.0 : -INFINITY,
                .nats_to_keep = 2,
                .prior_share = 0.3},
      .widenings = {1, 1.15, 1.35, 1.6, 2, 2.5, 3},
      .errors_beyond_chance = 2,
      .gain_beyond_chance = 1e-3};
  // The more features there are for each row, the more ways to gain by luck, and to lose by it
  // later.
  if (stack.baseline_competes)
    stack.like_training.least_errors =
        c.plain ? 1 : 0.5 + std::min(2.0, 2 / c.RowsForEachFeature());
  // A few labels can prove nothing, and then the priors keep a classifier from doing much harm.
  if (stack.baseline_competes && c.shape.classes > 0)
    stack.like_training.least_errors -= 30 / c.shape.weight;
  // So few rows would choose between a density's members by luck, so they are averaged.
  if (stack.baseline_competes && !c.plain && c.shape.classes == 0 && c.shape.weight < 100)
    stack.like_training.prior_share = 0.3;
  stack.new_groups.least_errors = 1;
  if (o.task != Task::kDensity) stack.widenings = {1};
  // A regression is one function plus noise. Under an exposure, counts and rates have no common
  // lattice, and rates must be plainly better to take the place of whole numbers.
  if (regress || !o.exposure.empty()) {
    stack.like_training = {.mixes = false, .least_errors = regress ? 0.5 : 3};
    stack.later = stack.new_groups = {.mixes = false, .least_errors = 1};
  }
  return stack;
}

StructureRecipe ForStructure(const Case& c) {
  // Each row holds a few hundred values of the terms.
  StructureRecipe structure{.held_rows = c.Rows(c.shape.features > 8 ? 100'000 : 200'000),
                            .climb = {.most_steps = 5, .fewest_steps = 2},
                            .rows_for_a_variance = 15,
                            .weight_of_linear_prior = 3,
                            .least_freedom = 0.02,
                            .optimism = c.Optimism(),
                            .least_errors = 1};
  // Each class's score is one more feature, and so is that of a rate or a forecast. Any other
  // number gets its trees from the GP of its residuals.
  if (c.shape.classes > 0 ? c.shape.classes <= 12
                          : !c.options.exposure.empty() || c.shape.expects_later) {
    structure.boosting = ForTrees(c).boosting;
    structure.boosting.members = std::min(structure.boosting.members, 5);
    structure.boosting.rows = std::min(structure.boosting.rows, structure.held_rows);
    if (c.shape.groups > 0) structure.boosting.held_out = RowKind::kNewGroup;
    if (c.shape.expects_later) structure.boosting.held_out = RowKind::kLater;
  }
  return structure;
}

ExpertsRecipe ForExperts(const Case& c) {
  const FitOptions& o = c.options;
  const bool usual_base = o.base == (c.plain ? Base::kStudent : Base::kStacked) &&
                          !o.base_location && o.base_scale == 0;
  const bool usual = c.IsDefault() && o.family == Family::kLogistic && o.form == Form::kStretched &&
                     o.tails != Tails::kMonotone && usual_base;
  return {.most_splits = usual ? 3 : 0,
          .fewest_rows = 15,
          .least_gap = 0.5,
          .gap_for_a_few = 100,
          .crowd = 0.06,
          // More rows show a logistic GP the branches, and more features would find some by chance.
          .branches = c.shape.rows <= 400 && c.shape.features <= 16,
          // The two have different knots, so their mixture takes longer to serve.
          .weighing = {.gain_to_keep = 0.01, .nats_to_keep = 2, .even_share = 0.2}};
}

// Gives up the finest detail.
void Coarsen(Recipe& recipe) {
  for (GpRecipe* gp : {&recipe.classifier, &recipe.regression, &recipe.generalised})
    Coarsen(/*anchors=*/256, *gp);
  for (GpRecipe* gp : {&recipe.noise, &recipe.marginal_shape, &recipe.residual_shape})
    Coarsen(/*anchors=*/64, *gp);
  for (BoostingRecipe* boosting : {&recipe.trees.boosting, &recipe.structure.boosting}) {
    boosting->rate *= 1.5;
    boosting->least_gain *= 10;
    boosting->members = std::min(boosting->members, 4);
  }
  recipe.structure.climb.most_steps = 2;
  recipe.bases.decisive_gain = 0.3;
  recipe.projection = {};
}

void SpendLess(Recipe& recipe) {
  Coarsen(/*anchors=*/96, recipe.classifier);
  Coarsen(/*anchors=*/192, recipe.regression);
  for (GpRecipe* gp : {&recipe.classifier, &recipe.regression}) {
    for (Phase& phase : gp->phases)
      phase.resolution = {std::min<Index>(phase.resolution.rows, 1000),
                          std::min<Index>(phase.resolution.anchors, 64)};
    for (Phase& phase : gp->refinements)
      phase.resolution.rows = std::min<Index>(phase.resolution.rows, 1000);
  }
  for (GpRecipe* gp : {&recipe.noise, &recipe.marginal_shape, &recipe.residual_shape}) {
    Coarsen(/*anchors=*/32, *gp);
    gp->phases.resize(1);
    gp->phases.front().resolution = {std::min<Index>(gp->phases.front().resolution.rows, 1000), 32};
  }
  for (BoostingRecipe* boosting : {&recipe.trees.boosting, &recipe.structure.boosting}) {
    boosting->rate *= 1.2;
    boosting->most_rounds /= 2;
    boosting->members = std::min(boosting->members, 3);
  }
  recipe.structure.share_of_times = 0.5;
  recipe.structure.averages_series = false;
  recipe.bases.decisive_gain = 0;
  recipe.validation.folds = 3;
  recipe.validation.group_folds = recipe.validation.forward_folds = 2;
}

void SpendMore(Recipe& recipe) {
  recipe.projection.most_unexplained = 1;
  recipe.projection.most_exact_rows *= 2;
  recipe.projection.anchors *= 2;
  for (GpRecipe* gp :
       {&recipe.classifier, &recipe.regression, &recipe.marginal_shape, &recipe.residual_shape}) {
    gp->growth.least_gain /= 4;
    gp->growth.price /= 16;
    for (std::vector<Phase>* phases : {&gp->phases, &gp->refinements}) {
      for (Phase& phase : *phases) {
        phase.least_missed /= 4;
        phase.least_last_gain /= 4;
      }
    }
  }
  for (BoostingRecipe* boosting : {&recipe.trees.boosting, &recipe.structure.boosting}) {
    boosting->rate /= 2;
    boosting->cautious_rounds *= 4;
    boosting->least_gain /= 4;
    boosting->most_rounds *= 2;
    boosting->sampled_rows =
        std::min(2 * boosting->sampled_rows, 0.6 * static_cast<double>(boosting->rows));
    if (boosting->members > 0 && boosting->held_out == RowKind::kLikeTraining)
      boosting->members = 10;
  }
}

}  // namespace

int FoldsForEffects(Index rows) { return rows <= 100'000 ? 10 : 5; }

Recipe ChooseRecipe(const TableShape& shape, const FitOptions& options) {
  const Case c{shape, options};
  BasesRecipe bases{
      .decisive_gain = 1.3, .gain_from_shape = 0.1, .rough = kWeighing, .final = kWeighing};
  // Chains cost too much to run on a part that may be dropped.
  bases.rough.even_share = c.sampled ? 1 : 0.1;
  Recipe recipe{.options = options,
                .classifier = ForClasses(c),
                .regression = ForMean(c),
                .noise = ForNoise(c),
                .marginal_shape = ForShape(c, false),
                .residual_shape = ForShape(c, true),
                .knots = c.knots,
                .bases = bases,
                .sampling = ForSampling(c),
                .latent = ForLatent(c),
                .validation = ForValidation(c),
                .experts = ForExperts(c),
                .trees = ForTrees(c),
                .structure = ForStructure(c),
                .stack = ForStack(c),
                .surrogate = ForSurrogate(c),
                .projection = ForProjection(c),
                .generalised = ForGeneralised(c)};
  // Later rows differ from the training ones by more than the finest detail could gain.
  const bool forecasts =
      shape.forecasts && shape.rows > 1000 && c.IsDefault() && options.task != Task::kRegress;
  // Named anchors and chains say for themselves how much work there is.
  if (c.anchors_named || c.sampled) return recipe;
  if (options.effort == Effort::kHigh) {
    SpendMore(recipe);
  } else if (forecasts || options.effort == Effort::kLow) {
    Coarsen(recipe);
  }
  if (options.effort == Effort::kLow) SpendLess(recipe);
  return recipe;
}

Inputs ChooseInputs(const FitOptions& options, size_t rows) {
  if (options.inputs != Inputs::kAuto) return options.inputs;
  // A fixed length scale is in standardised units, and a linear mean is linear in them.
  if (options.length_scale > 0 || options.task == Task::kRegress) return Inputs::kStandard;
  // With few rows, the warp does a classifier harm. The very few of a search crowd round its best
  // run, and a warp would squeeze all the untried settings together.
  return rows < (options.task == Task::kClassify ? 2000U : 100U) ? Inputs::kStandard
                                                                 : Inputs::kPower;
}

double BytesNeeded(const TableShape& shape, const FitOptions& options) {
  const auto features = static_cast<double>(shape.features);
  const double functions = shape.classes > 0 ? static_cast<double>(shape.classes) : 64;
  const auto held = static_cast<double>(std::min(shape.rows, kHeldRows));
  const double most =
      static_cast<double>(options.anchors > 0 ? options.anchors : options.most_anchors);
  const double anchors = features == 0 ? 1 : std::min(held, most);
  // However few its anchors, a density is first fitted in neighbourhoods.
  const double terms = options.task == Task::kDensity && features > 0
                           ? std::max(anchors, 2.0 * kNeighbours)
                           : anchors;
  const double per_term = options.task == Task::kClassify ? sizeof(float) : sizeof(double);
  // Trees keep a score for each row and class, and a density sets theirs beside a copy of the
  // features.
  const double outputs = shape.classes <= kMostBoostedClasses
                             ? static_cast<double>(std::max<Index>(shape.classes, 1))
                             : 0;
  const double for_trees = options.trees == Trees::kOff ? 0 : (6 * features) + (8 * outputs);
  const double boosting =
      options.trees == Trees::kOff
          ? 0
          : 100 * std::min<double>(kBoostedScores, outputs * static_cast<double>(shape.rows));
  const double gp = (held * ((per_term * terms) + (10 * sizeof(double) * functions))) +
                    (16 * sizeof(double) * anchors * (anchors + features + functions));
  // A structural model is fitted after the GP. It holds a line and a curve of each feature, and
  // products, at each row.
  const double structural = static_cast<double>(ForStructure({shape, options}).held_rows) *
                            sizeof(double) *
                            (std::min(features, 200.0) + std::min(16 * features, 120.0) +
                             std::min(features * features / 2, 45.0) + (10 * outputs));
  return (static_cast<double>(shape.rows) * ((2 * sizeof(float) * features) + for_trees + 120)) +
         boosting + std::max(gp, structural);
}

}  // namespace gpserve
