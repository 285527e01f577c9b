// Every number that says how a GP is fitted to a table of some shape, each with its reason.
// A prior is {centre, spread, low, high}, a resolution {rows, anchors}, a climb {steps, first step,
// longest step, tolerance} and a stopping rule {steps, tolerance}.

#include "core/recipe/gp_recipes.h"

#include <cmath>
#include <functional>

#include "absl/strings/str_format.h"
#include "core/api/limits.h"
#include "core/kernel/spectrum.h"
#include "core/math/special.h"

namespace gpserve {
namespace {

// Hyperparameters are few, so this many rows settle them.
constexpr Index kLearningRows = 3000;
// Up to here every step is cheap, and a fit is short of data, not of anchors.
constexpr Index kFewRows = 1000;

GpRecipe Common(const Case& c, std::string_view name, Trend trend, Prior amplitude,
                Index first_anchors) {
  if (c.options.amplitude > 0) amplitude = {std::log(c.options.amplitude)};
  // Standardised rows are about the root of the number of features apart.
  Prior length{std::log(static_cast<double>(c.shape.features)) / 2, 2, -5, 7};
  if (c.options.length_scale > 0) length = {std::log(c.options.length_scale)};
  const KernelChoice& kernel = KernelNamed(c.options.kernel);
  GpRecipe gp{name,
              {kernel, trend, amplitude, trend == Trend::kNone ? Prior() : amplitude, length}};
  gp.beliefs.spectrum = kernel.spectrum;
  // With few rows for each feature, free length scales would fit the noise, so they move together.
  gp.beliefs.offset_spread = std::min(
      2.0,
      std::max(c.RowsForEachFeature() / 10, 2 / std::sqrt(static_cast<double>(c.shape.features))));
  gp.held_rows = c.Rows(kHeldRows);
  gp.streams = c.shape.rows > kHeldRows;

  gp.most_anchors =
      static_cast<Index>(c.anchors_named ? c.options.anchors : c.options.most_anchors);
  gp.most_exact_rows = c.anchors_named ? gp.most_anchors : gp.most_anchors * 5 / 4;
  // The smallest tables go straight to the exact GP.
  gp.growth.first = c.shape.rows <= 400 ? c.shape.rows : first_anchors;
  // Someone who names a number of anchors gets that many.
  gp.growth.least_gain = c.anchors_named ? -INFINITY : 0.002;
  // Each answer pays for the anchors too. Whoever names a kernel or a regression wants the GP
  // itself.
  gp.growth.price = c.adaptive && c.options.task != Task::kRegress ? 0.004 : 0;
  // Up to here the exact variance is cheap. Someone who names the kernel may well compare the
  // answers with another program's.
  gp.most_exact_variance = c.adaptive ? 256 : static_cast<Index>(limits::kAnchors);
  gp.variance_tolerance = 0.12;  // costs a density about 0.003 nats for each row
  return gp;
}

// Spares a shape the work that seldom changes it.
void Economise(const Case& c, bool on_regression_base, GpRecipe& shape) {
  shape.first_cosines /= 2;
  // At the usual length scale, modes that move quickly are a blur, and the climb leads further
  // away. Only in a few features could the rows show so much detail.
  if (!on_regression_base) shape.shorter_start = 1.5 / static_cast<double>(c.shape.features);
  // The first phase is a glance, after which a shape on a marginal base is often given up. But that
  // one has to find modes that move, where a regression base leaves few.
  const bool rough = c.modest || on_regression_base;
  shape.phases.front() = {{c.Rows(kFewRows), c.Anchors(rough ? 48 : 96)}, {6, 0.5, 0.5, 0.3}};
  Phase& last = shape.phases.back();
  if (rough) last.climb.most_steps = 7;
  if (on_regression_base) {
    last.resolution = {c.Rows((c.shape.features == 1 ? 4 : 2) * kFewRows), c.Anchors(64)};
    for (Phase& phase : shape.refinements) phase.least_missed = 0.25;
    shape.learning.tolerance *= 2;
    shape.growing.tolerance_for_each_row = shape.final.tolerance_for_each_row = 3e-4;
  }
  shape.growth.worth_of_missed = on_regression_base ? 0.1 : 0.3;
  shape.growth.price *= 3;  // for the eigendecomposition
}

}  // namespace

GpRecipe ForClasses(const Case& c) {
  const bool few = c.shape.rows <= kFewRows;
  const auto features = static_cast<double>(c.shape.features);
  // Beside trees, the finest detail seldom has to come from anchors.
  const bool helped = c.options.trees == Trees::kOn;
  // The amplitude has a limit, because separable classes would raise it without end.
  GpRecipe gp = Common(c, "classes", Trend::kNone, {0.7, 2, -3, std::log(25.0)},
                       helped ? c.Finely(128)
                       : few  ? 256
                              : 640);
  if (c.adaptive) gp.beliefs.kernel.shape = 0.135;
  gp.beliefs.offset_spread = 2.5 / std::sqrt(features);
  // Standardising inflates a column that is nearly always the same, like a pixel at the edge of an
  // image. Among a few columns the offsets can undo that; among many the prior has to.
  gp.beliefs.widest_range = 2 + (2 / (1 + Square(features / 25)));

  // A label says less than a number, so it takes more rows. Chains mix better the nearer their
  // guide is to the mode, and cost far more than finding it.
  const Index rows = c.Rows(helped ? 4000 : 5000);
  gp.beliefs.fine = true;
  gp.phases = {c.sampled ? Phase{{rows, 128}, {16, 0.2}}
                         : Phase{{rows, c.Finely(few ? 96 : 128)}, {helped ? 9 : 12, 0.3}}};
  // With many classes the sites lag further behind the steps.
  if (!few)
    gp.phases.push_back({.resolution = {rows, c.Finely(helped ? 256 : 384)},
                         .climb = {c.shape.classes == 2 ? 6 : 14, 0.3},
                         .optional = true,
                         .least_missed = helped ? 0.1 : 0});
  // Learning takes one sweep for each step: the sites settle as the steps shorten. Answers hardly
  // move beyond the final rule, but with a named kernel they may be compared.
  gp.strict = few ? StoppingRule{30, 0.01} : StoppingRule{8, 0.05};
  gp.final = few ? StoppingRule{30, 0.05} : StoppingRule{3, 0.4};
  if (!c.adaptive) gp.final = gp.strict;

  gp.growth.worth_of_missed = few ? 0.04 : 0.08;
  gp.sampled = c.sampled;
  if (c.sampled) gp.most_exact_rows = 0;  // the chains work on a basis, however few the rows
  gp.variance_tolerance = 0.2;            // moves a latent value by a tenth of itself
  return gp;
}

GpRecipe ForMean(const Case& c) {
  const bool base = c.options.task != Task::kRegress;
  const Index anchors = c.Finely(base ? c.Anchors(96) : 96);
  GpRecipe gp =
      Common(c, "mean", c.options.mean == Mean::kLinear ? Trend::kLinear : Trend::kConstant,
             {0, 2, -5, 4}, base ? 2 * anchors : 512);
  // A function seen through little noise shows its fine roughness, which only a Matern order
  // matches.
  if (c.adaptive) gp.beliefs.kernel = MaternKernel(base ? 2 : 1.5, 0.5);
  gp.beliefs.trend_scale = {};
  gp.beliefs.fine = true;
  // Features are in single precision. A regression serves a search, which needs some noise to
  // condition on.
  gp.beliefs.noise = {-2, 4, base ? -28.0 : -14.0, 6};
  if (base) gp.beliefs.knee = {1, 2, std::log(0.003), 5};

  const auto lbfgs = [&](Resolution resolution, int steps) {
    // No step is worth taking for a twentieth of a nat in all.
    const double tolerance = std::max(2e-5, base ? 0.05 / static_cast<double>(resolution.rows) : 0);
    return Phase{
        resolution, {.most_steps = steps, .longest_step = 0.7, .tolerance = tolerance}, true};
  };
  // A small basis prefers a smoother kernel than the full one would, and a smooth kernel has more
  // local optima, so the shape waits.
  const Resolution coarse{c.Rows(base && c.shape.features > 1 ? kLearningRows / 2 : kLearningRows),
                          anchors};
  gp.phases = {{coarse, {7, 0.4, 1, 0.5}}, lbfgs(coarse, base && c.modest ? 8 : 12)};
  for (Phase& phase : gp.phases) phase.hold_shape = true;
  if (!base) {
    gp.phases.push_back(lbfgs(coarse, 25));
    if (c.shape.rows > anchors) gp.phases.push_back(lbfgs({coarse.rows, c.Finely(384)}, 15));
    return gp;
  }
  // Neighbourhoods see detail that a few anchors would take for noise, but a fit that is held to
  // very few anchors needs the kernel that suits those.
  const auto local = [&](Index rows, Index size) {
    return Resolution{c.Rows(rows), c.Anchors(size), size <= gp.most_anchors};
  };
  // The mean and the noise each shape the other. With few rows, one turn does not settle them.
  if (c.shape.rows < kFewRows) {
    const Resolution usual = local(kLearningRows, kNeighbours);
    const Resolution first =
        c.shape.rows > 2 * kNeighbours ? local(kLearningRows, kNeighbours / 2) : usual;
    gp.refinements = {lbfgs(first, 15), lbfgs(usual, 10), lbfgs(usual, 5)};
  } else {
    // The finest detail shows only among many rows. Each finer look is taken only if the last one
    // found some.
    gp.refinements = {lbfgs(local(kLearningRows, kNeighbours / 2), 15),
                      lbfgs(local(3 * kLearningRows, kNeighbours), 6),
                      lbfgs(local(3 * kLearningRows, 3 * kNeighbours / 2), 10)};
    gp.refinements[1].climb.tolerance = 3e-4;
    gp.refinements[1].least_last_gain = gp.refinements[2].least_last_gain = 0.015;
    gp.refinements[2].keeps_noise = true;
  }
  gp.refinements[1].optional = gp.refinements[2].optional = true;
  gp.growth.worth_of_missed = 0.3;
  return gp;
}

// Every density pays for it, and few are ever asked to suggest. Those are of small tables.
GpRecipe ForSurrogate(const Case& c) {
  const FitOptions options{
      .task = Task::kRegress, .kernel = Kernel::kAdaptive, .most_anchors = 128};
  GpRecipe gp = ForMean({c.shape, options});
  if (c.shape.rows <= gp.most_exact_rows) return gp;
  gp.phases.resize(2);
  for (Phase& phase : gp.phases) phase.resolution = {c.Rows(300), 48};
  return gp;
}

// Its latent values are of about unit size, and its likelihood learns between the sweeps.
GpRecipe ForGeneralised(const Case& c) {
  GpRecipe gp = Common(c, "mean", Trend::kConstant, {-0.3, 1.5, -4, 2}, c.Finely(256));
  gp.beliefs.trend_scale = {};
  gp.beliefs.fine = true;
  gp.phases = {{{c.Rows(kLearningRows), c.Finely(96)}, {12, 0.3}},
               {{c.Rows(kLearningRows), c.Finely(192)}, {6, 0.3}}};
  gp.streams = false;
  gp.growing = {1};
  gp.final = {2};
  gp.growth.worth_of_missed = 0.3;
  return gp;
}

// The noise is seen only through noise, so it is smooth and needs few anchors.
GpRecipe ForNoise(const Case& c) {
  GpRecipe gp = Common(c, "noise", Trend::kConstant, {-0.5, 2, -5, 2}, 0);
  gp.beliefs.trend_scale = {};
  const Resolution coarse{c.Rows(kLearningRows), 64};
  gp.phases = {{coarse, {10, 0.3, 0.5, 0.3}}};
  gp.refinements = {{coarse, {.most_steps = 5, .tolerance = 0.3}}};
  gp.streams = false;
  gp.learning = {1};
  gp.final = {5, 0.1};
  gp.growth.first = c.Anchors(c.modest ? 128 : 256);
  gp.most_anchors = std::min(gp.most_anchors, gp.growth.first);
  gp.most_exact_rows = 0;
  return gp;
}

GpRecipe ForShape(const Case& c, bool on_regression_base) {
  // A base that ignores x leaves h all the work, and on few rows the evidence alone would smooth
  // narrow modes away.
  Prior amplitude = c.plain ? Prior{0.7, 0.5, -5, 4} : Prior{0.3, 1.5, -5, 4};
  Prior frequency = c.plain ? Prior{std::log(16.0), 0.5, -1, 4} : Prior{std::log(10.0), 0.7, -1, 4};
  if (on_regression_base) {  // which is nearly right already
    amplitude = {-0.5, 2, -5, 4};
    frequency = {std::log(5.0), 0.7, -1, 4};
  } else if (!c.adaptive || c.options.tails == Tails::kMonotone) {  // the classical vague prior
    amplitude = {0, 2, -5, 4};
    frequency = {std::log(2.0), 1, -1, 4};
  }
  GpRecipe gp =
      Common(c, on_regression_base ? "residual shape" : "shape", Trend::kConstant, amplitude, 0);
  gp.sampled = c.sampled;
  gp.beliefs.frequency = frequency;
  gp.streams = gp.streams && !on_regression_base;
  gp.first_cosines = gp.cosines = c.knots / (on_regression_base ? 4 : 2);
  // Few rows can show only smooth shapes. Many can show edges and spikes, which need a rough
  // kernel.
  if (c.adaptive && !c.sampled && c.shape.rows > 8000)
    gp.beliefs.spectrum = Matern32Kernel().spectrum;

  // Half the anchors pay for twice the rows. They are placed again in the metric first found.
  const Resolution coarse{c.Rows((c.shape.features == 1 ? 2 : 1) * kLearningRows), c.Anchors(96)};
  gp.phases.assign(c.plain ? 1 : 2,
                   {coarse, c.plain ? Climb{20, 0.3, 0.5, 0.05} : Climb{9, 0.3, 0.5, 0.3}});

  // A few anchors prefer a smoother h than the many that such a fit will end with.
  if (!c.sampled && !c.plain && c.shape.rows > kLearningRows) {
    gp.refinements = {{.resolution = {coarse.rows, 384},
                       .climb = {.most_steps = 5, .offsets = false},
                       .optional = true,
                       .least_missed = 0.1}};
  }
  // Most searches for the mode end in a few steps. One that was cut short would leave sites whose
  // evidence asks for more amplitude, which makes the next search harder still.
  gp.learning = {20, 0.1 + (c.plain ? 0 : static_cast<double>(coarse.rows) / 2000)};
  gp.strict = {50, 0.01};
  gp.growing = gp.final = c.plain ? StoppingRule{50, 1e-3} : StoppingRule{50, 0, 1e-4};
  gp.most_exact_rows = 0;  // the Kronecker product needs a basis
  // On a marginal base that stands alone, the shape has all the work to do.
  const bool alone = !on_regression_base && c.options.base != Base::kStacked;
  if (c.adaptive && !c.sampled && !c.plain && !c.anchors_named && !alone)
    Economise(c, on_regression_base, gp);
  return gp;
}

LatentRecipe ForLatent(const Case& c) {
  constexpr Index kRows = 4000;  // each round of each chain visits them all
  GpRecipe gp = Common(c, "latent", Trend::kConstant, {-0.5, 1, -5, 3}, 0);
  // The slot of the knee holds the prior scale of what varies with u, relative to what does not.
  if (c.options.amplitude == 0 && !c.plain) gp.beliefs.knee = {-0.5, 1, -5, 3};
  gp.beliefs.frequency = {0.5, 1, -3, 4};
  if (c.options.length_scale > 0) {  // u is uniform, so its standard deviation is known
    gp.beliefs.frequency = {
        std::log(Spectrum::FrequencyOf(c.options.length_scale / std::sqrt(12.0)))};
  }
  // A gap between two modes is a jump in u, so unless a kernel is named it is the roughest.
  if (c.adaptive) gp.beliefs.spectrum = Matern12Kernel().spectrum;
  gp.sampled = true;
  gp.held_rows = c.Rows(kRows);
  // With the constant, these make round numbers of terms.
  gp.growth.first = gp.most_anchors =
      std::min(gp.most_anchors, c.anchors_named ? 255 : c.Anchors(47));
  gp.most_exact_rows = 0;
  // The slope is noisy, so only the count of steps ends the climb. With several features, the
  // first climb only finds where the anchors belong.
  gp.phases.assign(c.shape.features > 1 ? 2 : 1,
                   {{gp.held_rows, gp.most_anchors}, {40, 0.15, 0.3, -INFINITY}});
  // A few rows cannot say where each of many cells lies, and the doubt would fill in their gaps.
  return {gp, kRows, c.plain && c.shape.weight < 500 ? 32 : 64, 128, c.plain ? 400 : 64};
}

void Coarsen(Index anchors, GpRecipe& gp) {
  constexpr Resolution kLearning{2000, 128};
  constexpr int kMostSteps = 8;
  gp.most_anchors = std::min(gp.most_anchors, anchors);
  gp.most_exact_rows = std::min(gp.most_exact_rows, 2 * anchors);
  gp.refinements.resize(std::min<size_t>(gp.refinements.size(), 1));
  for (std::vector<Phase>* phases : {&gp.phases, &gp.refinements}) {
    std::erase_if(*phases, std::mem_fn(&Phase::optional));
    for (Phase& phase : *phases) {
      phase.resolution = {std::min(phase.resolution.rows, kLearning.rows),
                          std::min(phase.resolution.anchors, kLearning.anchors)};
      phase.climb.most_steps = std::min(phase.climb.most_steps, kMostSteps);
    }
  }
}

bool GpRecipe::IsExact(Resolution resolution) const {
  // Anchors for 45% of the rows cost as much.
  return resolution.rows <= most_exact_rows &&
         static_cast<double>(resolution.anchors) >= 0.45 * static_cast<double>(resolution.rows);
}

std::string GpRecipe::Describe(Index learned_rows) const {
  const auto seen = [&](Resolution at) {
    return IsExact(at) ? absl::StrFormat("%d rows exactly", at.rows)
                       : absl::StrFormat("%d rows with %d anchors", at.rows,
                                         std::min({at.anchors, at.rows, most_anchors}));
  };
  const std::string learned = absl::StrFormat("learn the kernel on %d rows", learned_rows);
  if (sampled) return absl::StrFormat("%s; sample %d rows by MCMC", learned, held_rows);
  const Index most = std::min(held_rows, most_anchors);
  const Index first = growth.first > 0 ? growth.first : 2 * phases.back().resolution.anchors;
  const bool grows = 2 * first <= most && !IsExact({held_rows, first});
  return learned + "; fit " + seen({held_rows, grows ? first : most}) +
         (grows ? absl::StrFormat(", or up to %d if that gains", most) : "") +
         (streams ? "; stream the other rows" : "");
}

}  // namespace gpserve
