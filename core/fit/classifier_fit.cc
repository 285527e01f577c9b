#include "core/fit/classifier_fit.h"

#include <boost/math/tools/minima.hpp>
#include <cmath>
#include <memory>
#include <optional>
#include <utility>

#include "core/fit/kernel_search.h"
#include "core/fit/sampled_classifier.h"
#include "core/gp/class_sites.h"
#include "core/gp/mode.h"
#include "core/gp/quadrature.h"
#include "core/math/special.h"

namespace gpserve {
namespace {

constexpr Index kLearningRows = 5000;
constexpr Index kCoarseAnchors = 128;
constexpr Index kFineAnchors = 384;
constexpr Index kRowsForFineLearning = 1000;
constexpr double kLargestAmplitude = 25;  // separable classes would raise it without end
constexpr int kMostSweeps = 30;
constexpr int kMostSweepsOnManyRows = 8;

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
      points = DesignQuadrature([&](const Hyperparameters& at) { return Refit(at, kMostSweeps); },
                                hyper_);
    }
    const Job::Stage stage(context_.job, "fitting all rows", 1);
    UseRows(kHeadRows);
    GrowAnchors(2 * kCoarseAnchors, design_->rows(), context_,
                [&](Index count) { return Grow(count); });
    Converge(/*with_missed=*/true, kMostSweeps);

    const double signal =
        set_.Mean(sites_->Lambda().cwiseQuotient(set_.weights.head(design_->rows()))) *
        ColumnVariances(design_->Times(sites_->w())).sum();
    Report report = DescribeKernel(set_, design_->basis(), signal);
    report.log_evidence =
        sites_->log_evidence() * set_.weights.sum() / set_.weights.head(design_->rows()).sum();
    std::vector<Classifier::Member> members;
    for (const auto& [hyper, weight] : points) {
      if (!members.empty()) {
        Rebuild(hyper, design_->rows());
        Converge(/*with_missed=*/true, kMostSweeps);
      }
      const Moments held_out = sites_->LeaveOneOut(*design_);
      members.push_back(Export(held_out, weight));
      report.MixInScores(Scores(held_out, members.back().temperature), weight);
    }
    return {Classifier(context_.options.link, rows_.frequencies, std::move(members)),
            std::move(report)};
  }

 private:
  FittedClassifier RunMcmc() {
    UseRows(set_.rows());
    ChooseSampledAnchors(hyper_, set_.rows(), context_, [&](Index count) {
      Grow(count);
      Converge(/*with_missed=*/true, kMostSweeps);
      return set_.Mean(Scores(sites_->LeaveOneOut(*design_), 1));
    });
    Converge(/*with_missed=*/false, kMostSweeps);
    FittedClassifier fitted = SampleClassifier(set_, rows_, hyper_, *design_, *sites_, context_);

    Converge(/*with_missed=*/true, kMostSweeps);
    const Moments held_out = sites_->LeaveOneOut(*design_);
    fitted.report.held_out = Scores(held_out, BestTemperature(held_out));
    fitted.report.log_evidence = sites_->log_evidence();
    return fitted;
  }

  void Learn() {
    const Job::Stage stage(context_.job, "learning the kernel", 0.4);
    const Index n = std::min(set_.rows(), kLearningRows);
    anchors_ = AnchorsFor(set_, set_.weights.head(n), hyper_, kCoarseAnchors, context_);
    sites_.emplace(rows_, context_.options.inference, rows_.link->PriorMean(rows_.frequencies, 1),
                   Moments{Matrix::Zero(n, rows_.link->functions()), Vector::Ones(n)},
                   context_.job);
    Rebuild(hyper_, n);
    sites_->Sweep(*design_, /*with_missed=*/false);

    const auto refit = [&](const Hyperparameters& at) { return Refit(at, 1); };
    gpserve::Learn(refit, {.most_steps = 16, .first_step = 0.2, .tolerance = 0.1}, context_.job,
                   hyper_);
    if (n <= kRowsForFineLearning || !context_.job.CanAfford(context_.job.Seconds())) return;
    PlaceAnchorsWhereWrong(kFineAnchors);
    gpserve::Learn(refit, {.most_steps = 9, .first_step = 0.3, .offsets = 0 > 0}, context_.job,
                   hyper_);
  }

  void Rebuild(const Hyperparameters& hyper, Index rows) {
    design_.reset();  // so that two never take memory together
    design_ = Design::Of(Basis(hyper.covariance(), anchors_, Arithmetic::kSingle), set_.First(rows),
                         context_.job);
  }

  Evidence Refit(const Hyperparameters& hyper, int sweeps) {
    Rebuild(hyper, design_->rows());
    Converge(/*with_missed=*/false, sweeps);
    return sites_->Gradient(*design_);
  }

  void Converge(bool with_missed, int most_sweeps) {
    // Large sets are near enough sooner, and a sweep costs them more.
    const bool large = design_->rows() > kRowsForFineLearning;
    const double tolerance = large ? 0.05 : 0.01;
    if (large) most_sweeps = std::min(most_sweeps, kMostSweepsOnManyRows);
    for (int sweep = 0; sweep < most_sweeps; ++sweep) {
      const double started = context_.job.Seconds();
      if (sites_->Sweep(*design_, with_missed) < tolerance ||
          !context_.job.CanAfford(context_.job.Seconds() - started)) {
        return;
      }
    }
  }

  // Starts the sites of more rows from what the present fit predicts for them.
  void UseRows(Index count) {
    if (std::min(count, set_.rows()) == design_->rows()) return;
    const auto [mean, variance] =
        Predictor::Of(design_->basis(), sites_->w(), ExplainedFactor(sites_->precision()))
            ->At(set_.First(count));
    const Vector prior_mean = sites_->prior_mean();
    sites_.emplace(rows_, context_.options.inference, prior_mean, Moments{mean, variance},
                   context_.job);
    Rebuild(hyper_, count);
    sites_->Sweep(*design_, /*with_missed=*/true);
  }

  void PlaceAnchorsWhereWrong(Index count) {
    const Vector wrong = 1 - Scores(sites_->LeaveOneOut(*design_), 1).array().exp();
    const Vector need =
        (wrong.array() + (0.2 * wrong.mean()) + 1e-6) * set_.weights.head(wrong.size()).array();
    anchors_ = AnchorsFor(set_, need, hyper_, count, context_);
  }

  Rung Grow(Index count) {
    PlaceAnchorsWhereWrong(count);
    Rebuild(hyper_, design_->rows());
    sites_->Sweep(*design_, /*with_missed=*/true);
    return {set_.Mean(Scores(sites_->LeaveOneOut(*design_), 1)),
            (design_->rows() > kRowsForFineLearning ? 0.15 : 0.04) *
                static_cast<double>(rows_.frequencies.size() - 1) *
                sites_->Lambda().dot(design_->missed()) / set_.weights.head(design_->rows()).sum()};
  }

  Vector Scores(const Moments& held_out, double temperature) const {
    const double prior_variance = Square(design_->basis().covariance().amplitude);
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

  Classifier::Member Export(const Moments& held_out, double weight) const {
    Matrix w = sites_->w();
    std::optional<SharedPrecision> scaled;
    if (design_->rows() < set_.rows()) {
      const Vector lambda = sites_->Lambda();
      const double scale = set_.weights.sum() / set_.weights.head(design_->rows()).sum();
      scaled.emplace(scale * design_->Gram(lambda));
      const Vector in_basis = held_out.variance - design_->missed();
      const double variance = lambda.dot(design_->missed() + (in_basis / scale)) / lambda.sum();
      const ClassLikelihood likelihood(rows_, sites_->prior_mean(), variance);
      const auto log_likelihood = [&](const Matrix& at) {
        return StreamedLogLikelihood(design_->basis(), set_.x, likelihood, at, context_.job);
      };
      FindMode(log_likelihood, *scaled, StreamedSearch(set_.weights.sum(), context_.job), w);
    }
    return {
        weight,
        Predictor::Of(design_->basis(), w, ExplainedFactor(scaled ? *scaled : sites_->precision())),
        sites_->prior_mean(), BestTemperature(held_out)};
  }

  const TrainingSet& set_;
  const LabelledRows& rows_;
  FitContext context_;
  Hyperparameters hyper_;
  FloatMatrix anchors_;
  std::unique_ptr<Design> design_;
  std::optional<ClassSites> sites_;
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
