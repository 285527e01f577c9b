#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/api/options.h"
#include "core/data/fold_plan.h"
#include "core/inference/approximation.h"
#include "core/trees/boosting.h"

namespace gpserve {

// All that a recipe may depend on, beside the options.
struct TableShape {
  Index rows = 0;  // distinct ones
  Index features = 0;
  Index classes = 0;
  double weight = 0;  // of all the rows
  double cycles = 0;  // how many of its finest length scales span a feature, if it has fine detail
  Index groups = 0;
  bool tied = false;  // whether its rows are, by time or by group
  bool expects_later = false;
  // Whether its model will hardly be asked about any but later rows: the table is in time order, or
  // no feature tells the time.
  bool forecasts = false;

  static TableShape Of(const TrainingSet& set, Index classes = 0) {
    constexpr double kUsualRange = 4;
    const double finest =
        set.fine_lengths.any()
            ? (set.fine_lengths.array() > 0).select(set.fine_lengths, INFINITY).minCoeff()
            : INFINITY;
    return {set.rows(),
            set.dimensions(),
            classes,
            set.weights.sum(),
            kUsualRange / finest,
            set.structure.groups,
            set.structure.ties_rows(),
            set.structure.expects_later,
            set.structure.in_time_order ||
                (set.structure.expects_later && !set.structure.Has(Role::kTrend))};
  }
};

// The priors of one GP's hyperparameters. Those left out are fixed at 1.
struct Beliefs {
  KernelChoice kernel = {};
  Trend trend = Trend::kNone;
  Prior amplitude = {};
  Prior trend_scale = {};
  Prior length = {};         // that the features share
  double offset_spread = 2;  // of each feature's own, unless the shared one is fixed
  // If positive, a feature whose range is wider than this starts with a length longer in
  // proportion.
  double widest_range = 0;
  bool fine = false;  // whether a feature with fine detail starts at the length of that
  Prior noise = {};
  Prior knee = {};
  Prior frequency = {};
  SpectralDensity spectrum = {};  // of the kernel along a density's y or u
};

// How finely a GP sees the first rows: through so many anchors, or in neighbourhoods of that size.
struct Resolution {
  Index rows = 0;
  Index anchors = 0;
  bool local = false;
};

// How far to climb the posterior of the hyperparameters. Steps are in log units.
struct Climb {
  int most_steps = 20;
  double first_step = 0.2;
  double longest_step = 0.4;  // sites that are one step stale would lead a longer one astray
  double tolerance = 0.1;     // in nats: stop when steps promise less
  bool offsets = true;        // whether Rprop moves the features' offsets too
  int fewest_steps = 0;       // that are taken whatever the time budget
};

// One round of learning the hyperparameters.
struct Phase {
  Resolution resolution;
  Climb climb = {};
  bool lbfgs = false;       // or else Rprop; its tolerance is for each row
  bool hold_shape = false;  // of the kernel
  bool optional = false;    // skipped unless the budget allows as much time again as has passed
  // It is skipped unless the anchors miss more nats for each row, and the phase before gained more.
  double least_missed = 0;
  double least_last_gain = 0;
  bool keeps_noise = false;  // or else a regression base fits that again first

  bool is_conditional() const { return least_missed > 0 || least_last_gain > 0; }
};

// Anchors are added for as long as the held-out score is expected to gain enough. Gains are in nats
// for each row.
struct Growth {
  Index first = 0;             // 0 for twice as many as the first phases had
  double worth_of_missed = 1;  // the most that more anchors could gain, for each nat at stake
  double next_of_last = 0.7;   // a step gains about this much of what the one before did
  double least_gain = 0;
  double price = 0;  // what a fit on a thousand anchors must gain besides; it goes as their square
};

struct GpRecipe {
  std::string_view name;
  Beliefs beliefs = {};
  std::vector<Phase> phases = {};
  std::vector<Phase> refinements = {};  // for a GP that turns out to be wanted

  int resumed_steps = 4;     // of the one climb that an update makes
  double shorter_start = 0;  // by which the log length scale starts below its prior's centre

  StoppingRule learning = {};
  StoppingRule strict =
      {};  // for an evidence that is to be differentiated, and sites that guide chains
  StoppingRule growing = {};
  StoppingRule final = {};

  Index held_rows = 0;  // whose basis is kept in memory; any further ones are streamed
  bool streams = false;
  Index most_anchors = 0;
  Index most_exact_rows = 0;
  // Of a logistic GP. If it starts with fewer than the most, each phase chooses the next number.
  Index first_cosines = 0;
  Index cosines = 0;
  Growth growth = {};
  bool sampled = false;  // if so, the sampling recipe chooses the anchors, not the growth
  // With more anchors than this, the served variance may be an estimate whose logarithm, noise
  // included, has this root mean square error.
  Index most_exact_variance = 0;
  double variance_tolerance = 0;

  bool adapts_cosines() const { return first_cosines < cosines; }
  // Whether the exact GP would cost no more.
  bool IsExact(Resolution resolution) const;
  // For a person to read.
  std::string Describe(Index learned_rows) const;
};

// How the members of a stack are weighed. Gains are in nats for each row.
struct WeighingRecipe {
  bool mixes = true;  // or else one member answers alone
  // The first member answers alone unless the others gain this many standard errors on it. Without
  // mixing, each member must gain as much on the best before it.
  double least_errors = -INFINITY;
  // A member is dropped unless it gains both of these: for each row, and in all.
  double gain_to_keep = 0;
  double nats_to_keep = 0;
  double even_share = 0;  // a member with more need only gain what the rows could measure
  // If positive, this share of the weight is spread evenly, and a member is dropped only if it does
  // harm.
  double prior_share = 0;
};

// When a density on a regression base and one on a marginal base are worth finishing.
struct BasesRecipe {
  double decisive_gain = 0;    // of the regression base alone, beyond which the other is not tried
  double gain_from_shape = 0;  // the credit that a bare base gets for what its own shape could add
  WeighingRecipe rough = {};   // for a base that is not yet finished
  WeighingRecipe final = {};
};

struct SamplingRecipe {
  Index anchors = 0;
  // Unless it is empty, anchors and cosines take these sizes in turn while the score holds up.
  std::vector<Index> smaller_anchors = {};
  std::vector<Index> smaller_cosines = {};
  double bearable_loss = 0;
  Index draws = 0;
};

struct LatentRecipe {
  GpRecipe gp = {};
  Index most_weight = 0;  // that it learns from, and the most rows
  Index cells = 0;        // the values of u
  Index pilot_anchors = 0;
  Index members = 0;  // the draws that serve
};

// How a fit checks itself. Leave-one-out scores are honest only while the hyperparameters are few
// beside the rows; beyond that, each fold is fitted afresh.
struct ValidationRecipe {
  bool refit = false;        // whether the GP of all the features needs folds
  bool refit_terms = false;  // and a structural model of independent rows
  int folds = 0;
  Index scored_rows = 0;
  // For new groups and later rows: the folds that are fitted, the rows scored, and the most that a
  // forward fold learns from.
  int group_folds = 0;
  int forward_folds = 0;
  Index rows_scored_apart = 0;
  Index forward_rows = 0;
  // The nats in all by which leave-one-out scores are taken to be too good: of a GP, of a
  // structural model, and of any member whose folds could not be fitted.
  double gp_optimism = 0;
  double terms_optimism = 0;
  double unchecked_optimism = 0;
};

// Which members are tried, and how they are weighed.
struct StackRecipe {
  bool gp = false;
  bool timeless = false;  // a GP of all but the time itself, for later rows
  // Whether members are continued beyond the data. Or else a GP returns to its prior there.
  bool extrapolates = false;
  bool screened = false;  // a GP of the few features that screening finds
  bool linear = false;
  bool counts = false;       // if the target has any
  bool heavy_tails = false;  // if it has outliers
  bool baseline_competes = false;
  WeighingRecipe like_training = {};
  WeighingRecipe new_groups = {};  // where the structural model is the first
  bool baseline_may_take_new_groups = false;
  WeighingRecipe later = {};
  std::vector<double> widenings = {1};  // of later answers, in order, among which folds choose
  double errors_beyond_chance = 0;
  double gain_beyond_chance = 0;
};

// A density whose detail is far finer than its spread gets an expert for each cluster of values, or
// a logarithmic scale towards a bound, if that scores better.
struct ExpertsRecipe {
  int most_splits = 0;  // in depth; 0 for no experts at all
  double fewest_rows = 0;
  double least_gap = 0;      // between clusters, in the sum of their standard deviations
  double gap_for_a_few = 0;  // that fewer rows need, in the spread of all
  double crowd = 0;          // the share of the values within a hundredth of the spread of a bound
  bool branches = false;     // whether two curves along one feature are looked for
  WeighingRecipe weighing = {};  // of the experts against the logistic GP of all the rows
};

struct TreesRecipe {
  BoostingRecipe boosting = {};  // without members, there are no trees
  bool screen = false;           // whether to try a GP on the few features that hold their gains
  double screened_gain = 0;      // the share that those must hold
  double nats_for_each_feature = 0;  // by which a GP's own held-out scores are taken to be too good
  // To be kept, trees must gain this many nats for each row and this many standard errors, and have
  // this share of the weight.
  double least_gain = 0;
  double least_errors = 0;
  double least_share = 0;
  // Trees often lead only because the GP is still coarse, so it is taken to have at least this
  // share.
  double least_share_of_gp = 0.2;
  // Trees cannot be carried over to a new encoding, so an update grows this much fewer and bolder
  // ones.
  int haste_of_an_update = 3;
};

// The projected GP that is tried beside the trees, once the ordinary GP is fitted.
struct ProjectionRecipe {
  int folds = 0;  // without any, it is not tried
  int turns = 0;
  Index learning_rows = 0;  // from which each fold learns its projection
  Index rows = 0;
  Index most_exact_rows = 0;
  Index anchors = 0;
  Index directions = 0;
  // It gains only where the noise is low. So it is not tried if the trees leave more than this
  // share of a constant's loss.
  double most_unexplained = 0;
  // To be kept, it must gain this many nats for each row, and this many in all.
  double least_gain = 0;
  double least_nats = 0;
};

struct StructureRecipe {
  Index held_rows = 0;             // it learns from no others
  Climb climb = {};                // of each stage of its fit
  double rows_for_a_variance = 0;  // for each feature, below which their terms come to share one
  double weight_of_linear_prior = 0;
  double least_freedom = 0;      // of a term that is kept
  BoostingRecipe boosting = {};  // without members, there are no trees
  // What it takes for a GP of its residuals to be kept: these nats in all, and then this many
  // standard errors.
  double optimism = 0;
  double least_errors = 0;

  double share_of_times = 1;    // of the usual number, from which a series learns its variances
  bool averages_series = true;  // over their posterior, if the series is short

  // Groups get a series each if they are no more than this, and have so many rows on average.
  Index most_group_series = 5000;
  Index rows_for_each_series = 6;
};

// Everything that a fit decides before it looks at a value. It has a part for each GP that some
// model may need, and each model takes its own.
struct Recipe {
  FitOptions options;  // with each automatic choice of method filled in

  GpRecipe classifier = {};
  GpRecipe regression = {};  // of the task regress, or for the mean of a regression base
  GpRecipe noise = {};
  GpRecipe marginal_shape = {};  // a logistic GP on a base that ignores the predictors
  GpRecipe residual_shape = {};  // and one on a regression base
  Index knots = 0;               // at which a logistic GP is evaluated
  BasesRecipe bases = {};
  SamplingRecipe sampling = {};
  LatentRecipe latent = {};
  ValidationRecipe validation = {};
  ExpertsRecipe experts = {};
  TreesRecipe trees = {};
  StructureRecipe structure = {};
  StackRecipe stack = {};
  GpRecipe surrogate = {};  // the regression that guides experiments for a density
  ProjectionRecipe projection = {};
  GpRecipe generalised = {};  // under a likelihood of counts, successes or censored values
};

// The transform of the predictors. It comes first, because what is left of them decides the rest.
Inputs ChooseInputs(const FitOptions& options, size_t rows);
// The folds in which random effects are estimated. They too come before the rest.
int FoldsForEffects(Index rows);
// The options have been through ChooseMethod.
Recipe ChooseRecipe(const TableShape& shape, const FitOptions& options);
// A generous estimate of the most that a fit holds at once.
double BytesNeeded(const TableShape& shape, const FitOptions& options);

// What gives a model its latent values: nothing, GPs and trees, a line in each feature, or a whole
// structural model.
enum class Engine : uint8_t { kBaseline, kGp, kLinear, kStructural };

class WarmStart;

struct FitContext {
  const Recipe& recipe;
  Job& job;
  Random& random;
  WarmStart* warm_start = nullptr;  // of a model that is kept up to date

  FitContext With(const Recipe& other) const { return {other, job, random, warm_start}; }

  const FitOptions& options() const { return recipe.options; }
};

}  // namespace gpserve
