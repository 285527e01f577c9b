#include "core/inference/mcmc/sampler.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/inference/mcmc/ensemble.h"

namespace gpserve {
namespace {

constexpr Index kVisits = 32;
constexpr int kSettlingMoves = 10;
constexpr int kWindows = 4;
constexpr int kMovesInWindow = 8;
constexpr Index kFewestMoves = 49;  // eight stretches, which pay all the visits
constexpr Index kWatchedValues = 8;

constexpr double kUsualMoves = 2000;
constexpr double kWorkOfLatentStep = 0.4;

// The hyperparameters, the log likelihood, and a few latent values from different rows or
// functions.
Vector Watched(const Chain& chain) {
  const Matrix& f = chain.point().first_f;
  const Vector& hyper = chain.map().hyper().values();
  Vector watched(hyper.size() + 1 + kWatchedValues);
  watched << hyper, chain.point().log_likelihood,
      Vector::NullaryExpr(kWatchedValues, [&](Index i) { return f(i % f.rows(), i % f.cols()); });
  return watched;
}

// The share of the rows' curvatures that their mean accounts for, by the squares of the entries.
double LikenessOfCurvatures(const Laplace& laplace, const Likelihood& likelihood) {
  constexpr Index kComparedRows = 64;
  const Index rows = std::min(laplace.process().rows(), kComparedRows);
  const FloatMatrix f =
      laplace.process().Times(laplace.w() * laplace.scale().asDiagonal(), rows).cast<float>();
  Matrix sum = Matrix::Zero(f.cols(), f.cols());
  double squares = 0;
  for (Index i = 0; i < rows; ++i) {
    const Matrix own = likelihood.Coupling(f.row(i));
    sum += own;
    squares += own.squaredNorm();
  }
  return squares > 0 ? sum.squaredNorm() / squares / static_cast<double>(rows) : 1;
}

class Sampler final : public Ensemble {
 public:
  Sampler(const SamplingProblem& problem, Index draws, Random& random, Job& job)
      : problem_(problem),
        random_(random),
        job_(job),
        draws_in_visit_(std::max<Index>((draws + kVisits - 1) / kVisits, 2)),
        fixed_(problem.mode.FreeSlots().empty()),
        axes_(problem.mode),
        traces_(kChains) {
    // The chains start apart, or their agreement would prove nothing.
    const uint64_t seed = random.Bits();
    auto start =
        fixed_ ? std::make_shared<Reparameterisation>(problem, problem.mode, job) : nullptr;
    for (uint64_t c = 0; c < kChains; ++c) {
      if (!fixed_) start = std::make_shared<Reparameterisation>(problem, Scattered(), job);
      chains_.emplace_back(start, Random(seed, c), job);
    }
  }

  void WarmUp() {
    const Job::Stage stage(job_, "warming up the chains", 0.35);
    TuneLatentMoves(fixed_ ? kWindows * kMovesInWindow : kSettlingMoves);
    if (fixed_) return;
    for (int window = 0; window < kWindows; ++window) {
      for (int move = 0; move < kMovesInWindow; ++move) {
        if (!job_.CanAfford(0)) return;
        joint_.Adapt(Advance(joint_, &axes_.matrix()));
        for (const Chain& chain : chains_) {
          axes_.Observe(chain.map().hyper().values(), chain.point().by_hyper);
        }
      }
      axes_.Adapt();
      joint_.Reopen();
    }
    for (int move = 0; move < kMovesInWindow && job_.CanAfford(0); ++move) {
      joint_.Adapt(Advance(joint_, &axes_.matrix()));
    }
    latent_.Reopen();
    TuneLatentMoves(kSettlingMoves / 2);
  }

  Samples Run() {
    const McmcSummary summary = Converge(kFewestMoves, job_);
    return {TakeVisits(), Mean(), summary};
  }

 private:
  void Move() override {
    Advance(fixed_ ? latent_ : joint_, fixed_ ? nullptr : &axes_.matrix());
    Watch();
  }

  // About eight seconds' worth on a thousand rows.
  double Work(Index moves) const override {
    const auto anchors = static_cast<double>(problem_.anchors.rows());
    const auto functions = static_cast<double>(problem_.nu.cols());
    return std::max(static_cast<double>(moves) / kUsualMoves,
                    work_ * (anchors + 50) * (functions + 20 + (anchors / 6)) / 2e7);
  }

  Hyperparameters Scattered() {
    const Vector shift = axes_.matrix() * Vector(Normals(axes_.matrix().cols(), 1, random_));
    Hyperparameters hyper = problem_.mode;
    for (Index i = 0; i < hyper.size(); ++i) hyper.Set(i, hyper[i] + shift[i]);
    return hyper;
  }

  // The chains make the same move, so that none waits for another. Returns the mean chance of
  // acceptance.
  double Advance(const StepSize& size, const Matrix* axes) {
    const Trajectory trajectory = size.Draw(random_);
    work_ += trajectory.steps * (axes != nullptr ? 1 : kWorkOfLatentStep);
    Vector chances(kChains);
    job_.For(kChains, [&](Index c) {
      chances[c] = chains_[static_cast<size_t>(c)].Advance(trajectory, axes);
    });
    return chances.mean();
  }

  void TuneLatentMoves(int moves) {
    for (int move = 0; move < moves && job_.CanAfford(0); ++move) {
      latent_.Adapt(Advance(latent_, nullptr));
    }
  }

  // Keeps draws from each chain at its present hyperparameters. Visits thin out as the chains go
  // on, so the latest ones span most of their length.
  void Pause() override {
    if (std::ssize(visits_) == kVisits) visits_.erase(visits_.begin(), visits_.begin() + kChains);
    const size_t first = visits_.size();
    for (const Chain& chain : chains_) {
      visits_.push_back({chain.map().hyper(), chain.map().missed(), {}});
    }
    for (Index draw = 0; draw < draws_in_visit_ && (draw < 2 || job_.CanAfford(0)); ++draw) {
      Advance(latent_, nullptr);
      for (size_t c = 0; c < kChains; ++c) visits_[first + c].draws.push_back(chains_[c].point().w);
      if (fixed_) Watch();
    }
  }

  void Watch() {
    for (size_t c = 0; c < kChains; ++c) {
      const Vector watched = Watched(chains_[c]);
      traces_[c].insert(traces_[c].end(), watched.begin(), watched.end());
    }
  }

  std::vector<Matrix> Traces() const override {
    const Index width = Watched(chains_.front()).size();
    std::vector<Matrix> traces;
    for (const std::vector<double>& trace : traces_) {
      traces.emplace_back(Eigen::Map<const Matrix>(trace.data(), std::ssize(trace) / width, width));
    }
    return traces;
  }

  Hyperparameters Mean() const {
    Hyperparameters mean = problem_.mode;

    Vector sum = Vector::Zero(mean.size());
    for (const Matrix& trace : Traces()) sum += trace.leftCols(mean.size()).colwise().mean();
    for (Index i = 0; i < mean.size(); ++i) mean.Set(i, sum[i] / kChains);
    return mean;
  }

  std::vector<Visit> TakeVisits() {
    if (!fixed_) return std::move(visits_);
    std::vector<Visit> merged = {{problem_.mode, visits_.front().missed, {}}};
    for (Visit& visit : visits_) {
      std::ranges::move(visit.draws, std::back_inserter(merged.front().draws));
    }
    return merged;
  }

  const SamplingProblem& problem_;
  Random& random_;
  Job& job_;
  const Index draws_in_visit_;
  const bool fixed_;
  MassMatrix axes_;
  // Over a quarter of a swing, so that successive draws tend to opposite sides of the mean.
  StepSize joint_{3};
  StepSize latent_{2};
  double work_ = 0;
  std::vector<Chain> chains_;
  std::vector<std::vector<double>> traces_;  // of each chain, one watched row after another
  std::vector<Visit> visits_;                // one of each chain in turn
};

}  // namespace

Matrix SideBySide(const std::vector<Matrix>& draws) {
  const Index width = draws.front().cols();
  Matrix all(draws.front().rows(), width * std::ssize(draws));
  for (Index s = 0; const Matrix& draw : draws) all.middleCols(width * s++, width) = draw;
  return all;
}

SamplingProblem GuidedBy(const Laplace& laplace, const Hyperparameters& mode,
                         const Likelihood& likelihood) {
  // Laplace's sites give each row the mean curvature of all. Where the rows differ, as when sharp
  // modes move, that pins down much that a row leaves free. Chains only diffuse along such
  // directions, and the amplitude with them, whereas sites that are too weak merely shorten the
  // steps. The power was chosen on tables with two branches.
  const double strength = std::pow(LikenessOfCurvatures(laplace, likelihood), 5);
  const Laplace::Sites& sites = laplace.sites();
  const Eigensystem coupling = Decompose(sites.coupling);
  return {laplace.process().x(),
          laplace.process().anchors(),
          mode,
          likelihood,
          strength * sites.lambda,
          strength * sites.nu,
          coupling.values.cwiseSqrt().asDiagonal() * coupling.vectors};
}

Samples RunChains(const SamplingProblem& problem, Index draws, Random& random, Job& job) {
  Sampler sampler(problem, draws, random, job);
  sampler.WarmUp();
  return sampler.Run();
}

}  // namespace gpserve
