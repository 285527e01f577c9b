#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/str_format.h"
#include "core/inference/mcmc/ensemble.h"
#include "core/kernel/spectrum.h"
#include "core/math/special.h"
#include "core/models/latent_gp/collapsed_moves.h"
#include "core/models/latent_gp/latent_gp.h"
#include "core/models/latent_gp/state.h"
#include "core/process/layout.h"

namespace gpserve {
namespace {

using Slot = Hyperparameters::Slot;

// A round is one collapsed move and one sweep, and gives one draw.
constexpr int kTuningRounds = 200;
constexpr Index kFewestRounds = 100;
constexpr double kUsualRounds = 1000;
constexpr double kUsualWork = 60'000'000;  // in one chain: some ten seconds
constexpr Index kWatchedRows = 16;

struct Draw {
  Hyperparameters hyper;
  FloatMatrix w;
  Eigen::RowVectorXf log_densities;
};

// One Markov chain and its draws.
struct Chain {
  LatentState state;
  CollapsedMoves collapsed;
  Random random;
  std::vector<Draw> draws = {};

  Vector Round(bool tune, Job& job) {
    collapsed.Advance(state, tune, random, job);
    return GibbsSampler(state, random).Sweep();
  }
  // In their first quarter, chains that began together drift apart.
  std::span<const Draw> kept() const { return std::span(draws).subspan(draws.size() / 4); }
};

// The chain from which all the others branch. Each phase places the anchors, and climbs from the
// pilot's u towards the lengths that suit the data.
Chain WarmUp(const TrainingSet& set, LatentStart& start, FitContext context) {
  const Job::Stage stage(context.job, "warming up", 0.3);
  std::optional<Chain> chain;
  for (const Phase& phase : context.recipe.latent.gp.phases) {
    const Hyperparameters hyper = chain ? chain->state.hyper() : start.hyper;
    const auto [rows, anchors, local] = phase.resolution;
    start.problem.anchors =
        PlaceAnchors(set.First(rows), set.weights.head(rows), hyper.covariance().inverse_lengths,
                     anchors, context.random, context.job);
    const LatentState state(start.problem, hyper);
    chain = Chain{state, CollapsedMoves(state), Random(context.random.Bits())};
    GibbsSampler(chain->state, chain->random).StartFrom(start.u);
    chain->collapsed.LearnKernel(chain->state, phase.climb, chain->random, context.job);
  }
  for (int round = 0; round < kTuningRounds && context.job.CanAfford(0); ++round) {
    chain->Round(/*tune=*/true, context.job);
  }
  return *std::move(chain);
}

class Run final : public Ensemble {
 public:
  Run(const Chain& trunk, FitContext context)
      : problem_(trunk.state.problem()), job_(context.job), chains_(kChains, trunk) {
    const uint64_t seed = context.random.Bits();
    for (uint64_t stream = 0; Chain & chain : chains_) chain.random = Random(seed, stream++);
  }

  // The draws after the warm-up, chain by chain.
  std::vector<const Draw*> Kept() const {
    std::vector<const Draw*> kept;
    for (const Chain& chain : chains_) {
      for (const Draw& draw : chain.kept()) kept.push_back(&draw);
    }
    return kept;
  }

 private:
  void Move() override {
    job_.For(kChains, [&](Index c) {
      Chain& chain = chains_[static_cast<size_t>(c)];
      const Vector log_densities = chain.Round(/*tune=*/false, job_);
      chain.draws.push_back(
          {chain.state.hyper(), chain.state.w.cast<float>(), log_densities.cast<float>()});
    });
  }

  double Work(Index rounds) const override {
    const Index terms = problem_.anchors.rows() + 1;
    const Index work = (problem_.x.rows() + (8 * terms)) * (terms + 64 + problem_.x.cols());
    return static_cast<double>(rounds) /
           std::min(kUsualWork / static_cast<double>(work), kUsualRounds);
  }

  // Many arrangements of u give one density, so only densities can be compared: those of a few
  // rows, and the mean of all.
  std::vector<Matrix> Traces() const override {
    const Index watched = std::min(problem_.x.rows(), kWatchedRows);
    const Index stride = problem_.x.rows() / watched;
    std::vector<Matrix> traces;
    for (const Chain& chain : chains_) {
      Matrix& trace = traces.emplace_back(std::ssize(chain.kept()), watched + 1);
      for (Index s = 0; const Draw& draw : chain.kept()) {
        for (Index i = 0; i < watched; ++i) trace(s, i) = draw.log_densities[i * stride];
        trace(s++, watched) = draw.log_densities.cast<double>().mean();
      }
    }
    return traces;
  }

  const LatentProblem& problem_;
  Job& job_;
  std::vector<Chain> chains_;
};

// Leaves a row out by weighting each draw with the inverse of the density that it gives the row.
// The weights are capped, since one unlucky draw would otherwise decide.
double HeldOut(const std::vector<const Draw*>& draws, Index row, double weight) {
  Eigen::ArrayXd log_densities(std::ssize(draws));
  for (Index s = 0; const Draw* draw : draws) log_densities[s++] = draw->log_densities[row];
  const double least = log_densities.minCoeff();
  Eigen::ArrayXd weights = (weight * (least - log_densities)).exp();
  weights = weights.min(weights.sum() / std::sqrt(static_cast<double>(weights.size())));
  const Eigen::ArrayXd terms = log_densities + (weights / weights.sum()).log();
  return LogSumExp(SpanOf(terms));
}

LatentGp::Member Export(const Draw& draw, const LatentProblem& problem, Features some_rows) {
  const Vector scales = problem.ShapeScales(draw.hyper);
  const auto coefficients = Predictor::OfDraws(draw.hyper.covariance(), problem.anchors,
                                               draw.w.cast<double>() * scales.asDiagonal());
  return {coefficients, std::exp(draw.hyper[Slot::kNoise]),
          coefficients->At(some_rows).variance.mean(), scales.squaredNorm()};
}

Report Describe(const TrainingSet& set, const Draw& draw, Index anchors) {
  Report report =
      Report::OfKernel(set, draw.hyper.covariance(), anchors, static_cast<double>(draw.w.rows()));
  report.hyperparameters["noise_sd"] = std::exp(draw.hyper[Slot::kNoise] / 2);
  report.hyperparameters["u_length_scale"] =
      Spectrum::FrequencyOf(1 / std::sqrt(12.0)) / std::exp(draw.hyper[Slot::kFrequency]);
  return report;
}

// The members that serve, and the mean of what they say of themselves.
FittedEstimator Summarise(const TrainingSet& set, const LatentProblem& problem,
                          const std::vector<const Draw*>& draws, FitContext context) {
  const size_t count = std::min<size_t>(draws.size(), context.recipe.latent.members);
  const double share = 1 / static_cast<double>(count);
  std::vector<LatentGp::Member> members;
  Report report;
  std::map<std::string, double> means;
  for (size_t k = 0; k < count; ++k) {
    context.job.Checkpoint();
    const Draw& draw = *draws[k * draws.size() / count];
    members.push_back(Export(draw, problem, set.First(256)));
    const Report own = Describe(set, draw, problem.anchors.rows());
    report.Include(own, "", share);
    for (const auto& [name, value] : own.hyperparameters) means[name] += share * value;
  }
  report.hyperparameters = std::move(means);
  return {std::make_shared<LatentGp>(problem.grid, std::move(members)), std::move(report)};
}

}  // namespace

FittedEstimator FitLatentGp(const TrainingSet& set, const NumericTarget& target,
                            FitContext context) {
  LatentStart start = [&] {
    const Job::Stage stage(context.job, "finding a start", 0.1);
    return StartLatent(set, target, context);
  }();
  Run run(WarmUp(set, start, context), context);
  const McmcSummary mcmc = run.Converge(kFewestRounds, context.job);
  const std::vector<const Draw*> draws = run.Kept();

  FittedEstimator fitted = Summarise(set, start.problem, draws, context);
  Report& report = fitted.report;
  report.mcmc = mcmc;
  report.held_out.resize(std::ssize(start.first_copies));
  for (Index i = 0; const Index row : start.first_copies) {
    report.held_out[i++] = HeldOut(draws, row, start.problem.weights[row]);
  }
  // A sampler gives no evidence, so the sum of the held-out scores stands in for it.
  report.log_evidence = set.Mean(report.held_out) * set.weights.sum();
  const LatentRecipe& recipe = context.recipe.latent;
  if (set.dimensions() > 0)
    report.recipe[std::string(recipe.gp.name)] = recipe.gp.Describe(recipe.gp.held_rows);
  const double worth = std::max(set.weights.sum(), static_cast<double>(set.rows()));
  if (worth > static_cast<double>(recipe.most_weight)) {
    report.warnings.push_back(absl::StrFormat(
        "family latent learns from a random sample worth %d rows, and this table is worth %.0f; "
        "family logistic learns from them all",
        recipe.most_weight, worth));
  }
  return fitted;
}

}  // namespace gpserve
