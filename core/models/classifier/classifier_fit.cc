#include "core/models/classifier/classifier_fit.h"

#include <boost/math/tools/minima.hpp>
#include <cmath>
#include <memory>
#include <optional>
#include <utility>

#include "core/inference/expectation_propagation.h"
#include "core/math/special.h"
#include "core/models/classifier/sampled_classifier.h"
#include "core/train/quadrature.h"
#include "core/train/serving_form.h"
#include "core/train/trainer.h"

namespace gpserve {
namespace {

constexpr Index kLearningRows = 5000;
constexpr Index kFewRows = 1000;
constexpr Index kFineAnchors = 384;
constexpr double kLargestAmplitude = 25;  // separable classes would raise it without end

struct Settling {
  double tolerance = INFINITY;  // as ExpectationPropagation::Sweep measures change
  int most_sweeps = 0;
};

// Standardising inflates a column that is nearly always the same, like a pixel at the edge of an
// image. Among a few columns the offsets can undo that; among many the prior has to.
double WidestRange(Index dimensions) {
  return 2 + (2 / (1 + Square(static_cast<double>(dimensions) / 25)));
}

class ClassifierFit {
 public:
  ClassifierFit(const TrainingSet& set, const LabelledRows& rows, FitContext context)
      : set_(set),
        rows_(rows),
        context_(context),
        hyper_(KernelPrior(set, context.options,
                           {.amplitude = {0.7, 2, -3, std::log(kLargestAmplitude)},
                            .adaptive = {Profile::Family::kRounded, 0.135},
                            .offset_spread = 2.5 / std::sqrt(static_cast<double>(set.dimensions())),
                            .widest_range = WidestRange(set.dimensions())})) {}

  FittedClassifier Run() {
    Learn();
    if (context_.options.inference == Inference::kMcmc) return RunMcmc();
    std::vector<QuadraturePoint> points = {{hyper_}};
    if (context_.options.hyper == Hyper::kQuadrature) {
      const Job::Stage stage(context_.job, "averaging over hyperparameters", 0.3);
      points =
          QuadratureAround([&](const Hyperparameters& at) { return Refit(at, Strict()); }, hyper_);
    }
    const Job::Stage stage(context_.job, "fitting all rows", 1);
    UseRows(kHeadRows);
    // With many rows, the fine anchors of the learning are the first rung.
    GrowAnchors(
        few_rows() ? 256 : 640, process_->rows(), context_,
        [&](Index count) { return Grow(count); }, few_rows() ? -INFINITY : HeldOutScore());
    Settle(/*with_missed=*/true, Usual());

    const double signal =
        set_.Mean(sites_->Lambda().cwiseQuotient(set_.weights.head(process_->rows()))) *
        ColumnVariances(sites_->f()).sum();
    Report report =
        DescribeKernel(set_, process_->covariance(), process_->anchors().rows(), signal);
    report.log_evidence =
        sites_->log_evidence() * set_.weights.sum() / set_.weights.head(process_->rows()).sum();
    std::vector<Classifier::Member> members;
    for (const auto& [hyper, weight] : points) {
      if (!members.empty()) {
        Rebuild(hyper, process_->rows());
        Sweep(/*with_missed=*/true);
        Settle(/*with_missed=*/true, Usual());
      }
      const Moments held_out = sites_->LeaveOneOut(*process_);
      members.push_back(Export(held_out, weight));
      report.MixInScores(Scores(held_out, members.back().temperature), weight);
    }
    return {Classifier(context_.options.link, rows_.frequencies, std::move(members)),
            std::move(report)};
  }

 private:
  bool few_rows() const { return set_.rows() <= kFewRows; }

  // For an evidence that is to be differentiated, and for sites that guide chains.
  Settling Strict() const { return few_rows() ? Settling{0.01, 30} : Settling{0.05, 8}; }

  // Answers hardly move beyond this. But someone who names the kernel may well compare them with
  // another program's.
  Settling Usual() const {
    if (context_.options.kernel != Kernel::kAdaptive) return Strict();
    return few_rows() ? Settling{0.05, 30} : Settling{0.4, 3};
  }

  FittedClassifier RunMcmc() {
    UseRows(set_.rows());
    ChooseSampledAnchors(hyper_, set_.rows(), context_, [&](Index count) {
      Grow(count);
      Settle(/*with_missed=*/true, Strict());
      return HeldOutScore();
    });
    Sweep(/*with_missed=*/false);
    Settle(/*with_missed=*/false, Strict());
    FittedClassifier fitted =
        SampleClassifier(set_, rows_, hyper_, process_->anchors(), *sites_, context_);

    Sweep(/*with_missed=*/true);
    Settle(/*with_missed=*/true, Strict());
    const Moments held_out = sites_->LeaveOneOut(*process_);
    fitted.report.held_out = Scores(held_out, BestTemperature(held_out));
    fitted.report.log_evidence = sites_->log_evidence();
    return fitted;
  }

  void Learn() {
    const Job::Stage stage(context_.job, "learning the kernel", 0.4);
    const Index n = std::min(set_.rows(), kLearningRows);
    // Chains mix better the nearer their guide is to the mode, and cost far more than finding it.
    const bool thorough = context_.options.inference == Inference::kMcmc;
    PlaceAnchors(set_.weights.head(n), few_rows() && !thorough ? 96 : 128);
    sites_.emplace(rows_, context_.options.inference, rows_.link->PriorMean(rows_.frequencies, 1),
                   Moments{Matrix::Zero(n, rows_.link->functions()), Vector::Ones(n)},
                   context_.job);
    Rebuild(hyper_, n);
    Sweep(/*with_missed=*/false);

    // One sweep for each step is enough: the sites settle as the steps shorten.
    const auto refit = [&](const Hyperparameters& at) { return Refit(at, {}); };
    const Climb coarse = thorough ? Climb{.most_steps = 16, .first_step = 0.2}
                                  : Climb{.most_steps = 12, .first_step = 0.3};
    gpserve::Learn(refit, coarse, context_.job, hyper_);
    if (few_rows() || !context_.job.CanAfford(context_.job.Seconds())) return;
    PlaceAnchorsWhereWrong(kFineAnchors);
    // With many classes the sites lag further behind the steps.
    const int steps = rows_.link->functions() == 1 ? 6 : 14;
    gpserve::Learn(refit, {.most_steps = steps, .first_step = 0.3}, context_.job, hyper_);
  }

  void Rebuild(const Hyperparameters& hyper, Index rows) {
    process_.reset();  // so that two never take memory together
    process_ =
        ProcessOn(layout_, hyper.covariance(), Arithmetic::kSingle, set_.First(rows), context_.job);
  }

  Evidence Refit(const Hyperparameters& hyper, Settling settling) {
    Rebuild(hyper, process_->rows());
    Sweep(/*with_missed=*/false);
    Settle(/*with_missed=*/false, settling);
    return sites_->Gradient(*process_);
  }

  void Sweep(bool with_missed) {
    const double started = context_.job.Seconds();
    change_ = sites_->Sweep(*process_, with_missed);
    sweep_seconds_ = context_.job.Seconds() - started;
  }

  void Settle(bool with_missed, Settling settling) {
    for (int sweep = 0; sweep < settling.most_sweeps; ++sweep) {
      if (change_ < settling.tolerance || !context_.job.CanAfford(sweep_seconds_)) return;
      Sweep(with_missed);
    }
  }

  // Starts the sites of more rows from what the present fit predicts for them.
  void UseRows(Index count) {
    if (std::min(count, set_.rows()) == process_->rows()) return;
    const auto [mean, variance] =
        Predictor::Of(sites_->posterior().Expand(sites_->w()))->At(set_.First(count));
    const Vector prior_mean = sites_->prior_mean();
    sites_.emplace(rows_, context_.options.inference, prior_mean, Moments{mean, variance},
                   context_.job);
    Rebuild(hyper_, count);
    Sweep(/*with_missed=*/true);
  }

  void PlaceAnchorsWhereWrong(Index count) {
    const Vector wrong = 1 - Scores(sites_->LeaveOneOut(*process_), 1).array().exp();
    const Vector need =
        (wrong.array() + (0.2 * wrong.mean()) + 1e-6) * set_.weights.head(wrong.size()).array();
    PlaceAnchors(need, count);
  }

  void PlaceAnchors(const Vector& need, Index count) {
    // The chains work on a basis, however few the rows.
    layout_ = context_.options.inference == Inference::kMcmc
                  ? Layout(AnchorsFor(set_, need, hyper_, count, context_))
                  : AnchorsUnlessExact(set_, need, hyper_, count, context_);
  }

  Rung Grow(Index count) {
    PlaceAnchorsWhereWrong(count);
    Rebuild(hyper_, process_->rows());
    Sweep(/*with_missed=*/true);
    const double missed = static_cast<double>(rows_.frequencies.size() - 1) *
                          sites_->Lambda().dot(process_->missed()) /
                          set_.weights.head(process_->rows()).sum();
    return {HeldOutScore(), (few_rows() ? 0.04 : 0.15) * missed};
  }

  double HeldOutScore() const { return set_.Mean(Scores(sites_->LeaveOneOut(*process_), 1)); }

  Vector Scores(const Moments& held_out, double temperature) const {
    const double prior_variance = Square(process_->covariance().amplitude);
    Vector scores(held_out.variance.size());
    Vector mean;
    for (Index i = 0; i < scores.size(); ++i) {
      const double variance = held_out.variance[i];
      mean = held_out.mean.row(i) * Classifier::Sharpening(temperature, variance, prior_variance);
      scores[i] = rows_.link->Tilt(rows_.labels[i], SpanOf(mean), variance).log_probability;
    }
    return scores;
  }

  // The shared site precision makes softmax too timid or too bold; one temperature mends that.
  double BestTemperature(const Moments& held_out) const {
    if (rows_.link->functions() == 1) return 1;
    const auto loss = [&](double temperature) {
      const double prior = Square(std::log(temperature) / 0.5) / 2;
      return (prior / set_.weights.sum()) - set_.Mean(Scores(held_out, temperature));
    };
    return boost::math::tools::brent_find_minima(loss, 0.5, 3.0, /*bits=*/8).first;
  }

  Classifier::Member Export(const Moments& held_out, double weight) {
    if (process_->rows() < set_.rows()) sites_->Extend(*process_, set_.x, held_out);
    const VarianceUse use{Vector::Constant(process_->rows(), 1 / rows_.link->flattening()),
                          kToleranceOfClasses};
    return {weight, ServingForm(sites_->posterior().Expand(sites_->w()), set_, use, context_),
            sites_->prior_mean(), BestTemperature(held_out)};
  }

  const TrainingSet& set_;
  const LabelledRows& rows_;
  FitContext context_;
  Hyperparameters hyper_;
  Layout layout_;
  std::unique_ptr<Process> process_;
  std::optional<ExpectationPropagation> sites_;
  double change_ = 0;  // in the last sweep
  double sweep_seconds_ = 0;
};

}  // namespace

FittedClassifier FitClassifier(const TrainingSet& set, Eigen::VectorXi labels, Index classes,
                               FitContext context) {
  Vector counts = Vector::Zero(classes);
  for (Index i = 0; i < set.rows(); ++i) counts[labels[i]] += set.weights[i];
  const LabelledRows rows{ClassLink::Of(context.options.link, classes), std::move(labels),
                          set.weights, counts / counts.sum()};
  if (set.dimensions() > 0) return ClassifierFit(set, rows, context).Run();

  Report report{.relevance = {}, .held_out = rows.frequencies(rows.labels).array().log()};
  report.log_evidence = set.weights.dot(report.held_out);
  return {Classifier(context.options.link, rows.frequencies, {}), std::move(report)};
}

}  // namespace gpserve
