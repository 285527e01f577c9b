#include "core/train/trainer.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/math/special.h"
#include "core/process/layout.h"

namespace gpserve {

using Slot = Hyperparameters::Slot;

Hyperparameters PriorFor(const TrainingSet& set, const Beliefs& beliefs) {
  const Index d = set.dimensions();
  Hyperparameters hyper(Covariance::Of(beliefs.kernel, d, beliefs.trend));
  hyper.SetPrior(Slot::kTrendScale, beliefs.trend_scale);
  hyper.SetPrior(Slot::kNoise, beliefs.noise);
  hyper.SetPrior(Slot::kKnee, beliefs.knee);
  hyper.SetPrior(Slot::kFrequency, beliefs.frequency);
  if (d == 0) return hyper;

  hyper.SetPrior(Slot::kAmplitude, beliefs.amplitude);
  hyper.SetPrior(Slot::kScale, beliefs.length);
  if (Prior shape = beliefs.kernel.shape_prior; shape.spread > 0) {
    shape.centre = std::log(beliefs.kernel.shape);
    hyper.SetPrior(Slot::kShape, shape);
  }
  if (!hyper.is_free(Slot::kScale)) return hyper;
  const auto fine = [&](Index j) {
    return beliefs.fine && j < set.fine_lengths.size() ? set.fine_lengths[j] : 0;
  };
  if (d == 1 && fine(0) > 0) hyper.SetPrior(Slot::kScale, {std::log(fine(0)), 2, -9, 7});
  if (d == 1) return hyper;

  const Features x = set.First(kSurveyedRows);
  const Eigen::RowVectorXf ranges = x.colwise().maxCoeff() - x.colwise().minCoeff();
  for (Index j = 0; j < d; ++j) {
    const double stretch = beliefs.widest_range > 0 ? ranges[j] / beliefs.widest_range : 1;
    hyper.SetPrior(Slot::kOffsets + j,
                   {std::log(std::clamp(stretch, 1.0, 20.0)), beliefs.offset_spread, -7, 7});
    if (fine(j) > 0)
      hyper.SetPrior(Slot::kOffsets + j, {std::log(fine(j)) - beliefs.length.centre, 2, -11, 7});
  }
  return hyper;
}

void Trainer::LayOut(Resolution resolution) {
  const Features x = set_.First(resolution.rows);
  const Vector metric = hyper_.covariance().inverse_lengths;
  layout_.rows = x.rows();
  if (resolution.local) {
    layout_.form = SplitIntoNeighbourhoods(x, metric, resolution.anchors);
  } else if (x.cols() > 0 && recipe_.IsExact(resolution)) {
    layout_.form = Layout::AllAtOnce();
  } else {
    layout_.form = PlaceAnchors(x, approximation_.Importance(x.rows()), metric,
                                std::min(resolution.anchors, recipe_.most_anchors), context_.random,
                                context_.job);
  }
}

bool Trainer::Wants(const Phase& phase) const {
  Job& job = context_.job;
  if (recalled_ && phase.is_conditional()) return false;
  if (phase.least_missed > 0 && AtStake() <= phase.least_missed) return false;
  if (last_gain_ < phase.least_last_gain) return false;
  return !phase.optional || job.CanAfford(job.Seconds());
}

bool Trainer::Learn(const Phase& phase) {
  if (!Wants(phase)) return false;
  recalled_ ? Resume(phase, *recalled_) : Ascend(phase);
  if (context_.warm_start != nullptr)
    context_.warm_start->Note(recipe_.name, set_, hyper_.values());
  return true;
}

// Only the last climb that every fit makes is repeated, briefly, and only if it has more rows to
// learn from than it had.
void Trainer::Resume(const Phase& phase, const WarmStart::LearnedKernel& kernel) {
  if (layout_.rows == 0) {
    for (Index slot = 0; slot < hyper_.size(); ++slot)
      hyper_.Set(slot, kernel.hyperparameters[slot]);
  }
  const auto last_of = [](const std::vector<Phase>& phases, const Phase* otherwise) {
    const auto found =
        std::find_if_not(phases.rbegin(), phases.rend(), std::mem_fn(&Phase::is_conditional));
    return found == phases.rend() ? otherwise : &*found;
  };
  const Phase* last_of_phases = last_of(recipe_.phases, nullptr);
  const bool last = &phase == last_of(recipe_.refinements, last_of_phases);
  if (!last && &phase != last_of_phases) return;
  Phase brief = phase;
  brief.hold_shape = false;
  brief.climb.most_steps = last && phase.resolution.rows > kernel.rows ? recipe_.resumed_steps : 0;
  brief.climb.first_step /= 2;
  if (!last) brief.resolution = recipe_.phases.front().resolution;
  Ascend(brief);
}

void Trainer::Ascend(const Phase& phase) {
  const Prior shape = hyper_.prior(Slot::kShape);
  if (phase.hold_shape) hyper_.Fix(Slot::kShape, shape.centre);
  LayOut(phase.resolution);
  const double weight = set_.weights.head(layout_.rows).sum();
  std::optional<double> first;
  learned_rows_ = std::max(learned_rows_, layout_.rows);
  last_gain_ = 0;
  const auto refit = [&](const Hyperparameters& at) {
    Evidence evidence = approximation_.Evaluate(layout_, at, recipe_.learning);
    if (!first) first = evidence.value;
    last_gain_ = std::max(last_gain_, (evidence.value - *first) / weight);
    return evidence;
  };
  phase.lbfgs ? LearnByLbfgs(refit, phase.climb)
              : ClimbByRprop(refit, phase.climb, context_.job, hyper_);
  if (phase.hold_shape) hyper_.SetPrior(Slot::kShape, shape);
}

void Trainer::LearnByLbfgs(Refit refit, Climb climb) {
  Evidence start = refit(hyper_);
  // The kernel is known about as well as the function has degrees of freedom, and the likelihood as
  // well as there are rows.
  const double freedom = approximation_.DegreesOfFreedom() + 1;
  const double weight = Vector(set_.weights.head(layout_.rows)).sum();
  const Vector relevance = DescribeKernel().relevance;
  Vector information = Vector::Constant(hyper_.size(), freedom);
  information[Slot::kScale] = 3 * freedom;
  information[Slot::kNoise] = weight / 2;
  information[Slot::kKnee] = 0.1 * weight;
  information.segment(Slot::kOffsets, relevance.size()) =
      freedom * (relevance / relevance.sum()).cwiseSqrt();
  climb.tolerance *= weight;
  ClimbByLbfgs(refit, std::move(start), information, climb, context_.job, hyper_);
}

void Trainer::TakeRows() {
  layout_.rows = recipe_.held_rows;
  approximation_.TakeRows(layout_, hyper_, recipe_.growing);
}

void Trainer::Condition(Index anchors, StoppingRule stopping, bool local) {
  LayOut({recipe_.held_rows, anchors, local});
  Condition(stopping);
}

void Trainer::Grow(Index first) {
  if (set_.dimensions() == 0) return Condition(0, recipe_.growing);

  Job& job = context_.job;
  const Growth& growth = recipe_.growth;
  const Index most = std::min(recipe_.held_rows, recipe_.most_anchors);
  const auto within_reach = [&](Index count) { return 2 * count > most ? most : count; };

  double last_score = -INFINITY;
  for (Index count = within_reach(first);;) {
    const double started = job.Seconds();
    Condition(count, recipe_.growing);
    if (count == most || approximation_.MissedNats() == 0) return;
    const auto [score, share] = judge_();
    const double expected =
        std::min(growth.next_of_last * (score - std::exchange(last_score, score)),
                 growth.worth_of_missed * share * approximation_.MissedNats());
    const auto pays = [&](Index next) {
      return expected >=
             growth.least_gain + (growth.price * Square(static_cast<double>(next) / 1000));
    };
    // A size that is plainly not the last is skipped. A fit costs anchors squared.
    const bool triple = !job.has_budget() && pays(within_reach(3 * count));
    count = triple ? within_reach(3 * count) : std::min(2 * count, most);
    if (!pays(count) || !job.CanAfford(4 * (job.Seconds() - started))) return;
  }
}

void Trainer::Stream() {
  if (set_.rows() > layout_.rows) approximation_.Stream();
}

Report Trainer::Finish(absl::FunctionRef<void(double, Report&)> serve) {
  const Index first = recipe_.growth.first > 0 ? recipe_.growth.first
                                               : 2 * approximation_.process().anchors().rows();
  for (const Phase& phase : recipe_.refinements) Learn(phase);
  std::vector<QuadraturePoint> points = {{hyper_}};
  if (context_.options().hyper == Hyper::kQuadrature) {
    const Job::Stage stage(context_.job, "averaging over hyperparameters", 0.3);
    points = QuadratureAround(
        [&](const Hyperparameters& at) {
          return approximation_.Evaluate(layout_, at, recipe_.strict);
        },
        hyper_);
  }

  const Job::Stage stage(context_.job, "fitting all rows", 1);
  TakeRows();
  Grow(first);
  approximation_.Settle(recipe_.final);
  Report report = Describe();
  for (const QuadraturePoint& point : points) {
    if (&point != &points.front()) approximation_.Condition(layout_, point.hyper, recipe_.final);
    Stream();
    serve(point.weight, report);
  }
  return report;
}

Report Trainer::DescribeKernel() const {
  const Process& process = approximation_.process();
  return Report::OfKernel(set_, process.covariance(), process.anchors().rows(),
                          approximation_.SignalToNoise());
}

Report Trainer::Describe() const {
  Report report = DescribeKernel();
  report.log_evidence = approximation_.LogEvidenceForEachRow() * set_.weights.sum();
  if (set_.dimensions() > 0)
    report.recipe[std::string(recipe_.name)] = recipe_.Describe(learned_rows_);
  return report;
}

void Shrink(Index most, const std::vector<Index>& sizes, double bearable_loss,
            absl::FunctionRef<double(Index)> fit) {
  const double full = fit(most);
  for (const Index size : sizes) {
    if (size >= most) continue;
    if (fit(size) < full - bearable_loss) {
      fit(most);
      return;
    }
    most = size;
  }
}

}  // namespace gpserve
