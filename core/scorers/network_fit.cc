#include <algorithm>
#include <cmath>
#include <numbers>

#include "/tmp/me/knob.h"
#include "core/scorers/network.h"
#include "core/scorers/scorer_fit.h"
#include "core/trees/tree_loss.h"

namespace gpserve {
namespace {

constexpr Index kCheckpoints = 12;
constexpr Index kCosines = 3;  // of each feature
constexpr Index kMostFeaturesWithCosines = 128;
constexpr Index kWarmUpSteps = 30;

Network RandomNetwork(Index dimensions, const Eigen::RowVectorXf& start, Random& random) {
  const Index inputs = dimensions * (dimensions <= kMostFeaturesWithCosines ? 1 + kCosines : 1);
  Network network{Normals<float>(Network::kEmbeddingRows, inputs, random), {}};
  network.embedding.row(Network::kGain).setOnes();
  network.embedding.row(Network::kFrequency) *= static_cast<float>(Knob("NFREQ", 0.6));
  network.embedding.row(Network::kPhase) *= std::numbers::pi_v<float>;
  for (Index below = inputs; FloatMatrix & weights : network.weights) {
    const bool last = &weights == &network.weights.back();
    weights.setZero(below + 1, last ? Padded(start.size()) : Network::kWidth);
    const Index width = last ? start.size() : Network::kWidth;
    weights.topLeftCorner(below, width) =
        Normals<float>(below, width, random) / std::sqrt(static_cast<float>(below));
    if (last) weights.row(below).head(width) = start;
    below = width;
  }
  return network;
}

// Adam with decoupled weight decay, for one matrix.
class Adam {
 public:
  // `rates` has one for each row.
  void Ascend(const FloatMatrix& gradient, const Eigen::VectorXf& rates, float decay,
              FloatMatrix& values) {
    if (mean_.size() == 0) square_ = mean_ = FloatMatrix::Zero(values.rows(), values.cols());
    seen_ = std::lerp(seen_, 1.0F, 0.05F);
    mean_ += 0.1F * (gradient - mean_);
    square_.array() += 0.05F * (gradient.array().square() + 1e-16F - square_.array());
    values.array() += (mean_.array() * (square_.array() / seen_).rsqrt()).colwise() * rates.array();
    values *= 1 - decay;
  }

 private:
  FloatMatrix mean_;
  FloatMatrix square_;
  float seen_ = 0;
};

// One network as it learns, from the rows outside its fold.
class NetworkTrainer {
 public:
  NetworkTrainer(const ScoringProblem& problem, const NetworkRecipe& recipe,
                 std::vector<Piece> learned, const Eigen::RowVectorXf& start)
      : problem_(problem),
        recipe_(recipe),
        learned_(std::move(learned)),
        random_(problem.random.Bits()),
        network_(RandomNetwork(problem.set.dimensions(), start, random_)) {}

  const Network& network() const { return network_; }

  // The learning rate warms up, and then falls along a cosine. So does a classifier's dropout.
  void Step(Index step) {
    const double left = (1 + std::cos(std::numbers::pi * static_cast<double>(step) /
                                      static_cast<double>(recipe_.steps))) /
                        2;
    const double warmth = std::min(static_cast<double>(step + 1) / kWarmUpSteps, 1.0);
    const bool classify = problem_.classes > 0;
    const auto rate =
        static_cast<float>((classify ? 0.05 : 0.12) * Knob("NRATE", 1) * left * warmth);
    const Network gradient = Gradient(classify ? Knob("NDROP", 0.15) * left : 0);
    const float decay = Knob("NDECAY", 0.02) * rate;
    for (size_t layer = 0; FloatMatrix & weights : network_.weights) {
      Eigen::VectorXf rates = Eigen::VectorXf::Constant(
          weights.rows(), rate / std::sqrt(static_cast<float>(weights.rows())));
      adams_[layer].Ascend(gradient.weights[layer], rates, decay, weights);
      ++layer;
    }
    adams_.back().Ascend(gradient.embedding, rate * Eigen::Vector3f(1, 0.3F, 0.3F), 0,
                         network_.embedding);
    network_.embedding.row(Network::kGain) *= 1 - decay;
  }

 private:
  void DropOut(double share, FloatMatrix& values, FloatMatrix& slopes) {
    const auto bar = static_cast<uint64_t>(256 * share);
    const float boost = 256 / static_cast<float>(256 - bar);
    uint64_t bits = 0;
    for (Index k = 0; bar > 0 && k < values.size(); ++k) {
      bits = k % 8 == 0 ? random_.Bits() : bits >> 8U;
      const float factor = boost * static_cast<float>((bits & 0xFFU) >= bar);
      values.data()[k] *= factor;
      slopes.data()[k] *= factor;
    }
  }

  // Of the log likelihood of one batch, by backpropagation.
  Network Gradient(double dropout) {
    FloatMatrix x(recipe_.batch, problem_.set.dimensions());
    Vector targets(x.rows());
    Vector weights(x.rows());
    for (Index i = 0; i < x.rows(); ++i) {
      const Piece& piece = learned_[random_.Below(learned_.size())];
      x.row(i) = problem_.set.x.row(piece.row);
      targets[i] = problem_.targets[piece.row];
      weights[i] = piece.share * problem_.set.weights[piece.row];
    }

    const FloatMatrix inputs = network_.Inputs(x);
    const auto gains = network_.embedding.row(Network::kGain);
    std::array<FloatMatrix, Network::kLayers> below = {inputs * gains.asDiagonal()};
    std::array<FloatMatrix, Network::kLayers> slopes;  // of the activations
    FloatMatrix values = network_.Layer(0, below[0]);
    for (size_t layer = 1; layer < Network::kLayers; ++layer) {
      const FloatMatrix sigmoid = Network::Sigmoid(values);
      below[layer] = values.cwiseProduct(sigmoid);
      slopes[layer] = sigmoid.array() + (below[layer].array() * (1 - sigmoid.array()));
      DropOut(dropout, below[layer], slopes[layer]);
      values = network_.Layer(layer, below[layer]);
    }

    const Index outputs = problem_.outputs();
    FloatMatrix pulls;
    TreeLoss(targets, weights / weights.sum(), problem_.classes)
        .Differentiate(values.leftCols(outputs), pulls);
    pulls = PaddedCopy<float>(pulls.leftCols(outputs));
    Network gradient;
    for (size_t layer = Network::kLayers; layer-- > 0;) {
      const Index width = below[layer].cols();
      gradient.weights[layer].resize(width + 1, pulls.cols());
      gradient.weights[layer].topRows(width).noalias() = below[layer].transpose() * pulls;
      gradient.weights[layer].row(width).noalias() = Eigen::RowVectorXf::Ones(x.rows()) * pulls;
      pulls = pulls * network_.weights[layer].topRows(width).transpose();
      if (layer > 0) pulls.array() *= slopes[layer].array();
    }

    const Eigen::RowVectorXf ones = Eigen::RowVectorXf::Ones(x.rows());
    const Index cosines = inputs.cols() - x.cols();
    gradient.embedding.setZero(Network::kEmbeddingRows, inputs.cols());
    gradient.embedding.row(Network::kGain) = ones * pulls.cwiseProduct(inputs);
    if (cosines == 0) return gradient;
    FloatMatrix by_angle = network_.Angles(x).array().sin();
    by_angle.array() *=
        (pulls.rightCols(cosines) * (gains.tail(cosines) / -2).asDiagonal()).array();
    gradient.embedding.row(Network::kPhase).tail(cosines) = ones * by_angle;
    for (Index first = 0; first < cosines; first += x.cols())
      by_angle.middleCols(first, x.cols()).array() *= x.array();
    gradient.embedding.row(Network::kFrequency).tail(cosines) = ones * by_angle;
    return gradient;
  }

  const ScoringProblem& problem_;
  const NetworkRecipe& recipe_;
  std::vector<Piece> learned_;
  Random random_;
  Network network_;
  std::array<Adam, Network::kLayers + 1> adams_;
};

}  // namespace

// The members learn in step, and are kept as they stood when their held-out loss was least.
FittedScorer FitNetworks(const ScoringProblem& problem, const NetworkRecipe& recipe) {
  const TrainingSet& set = problem.set;
  const Index n = recipe.rows;
  const TreeLoss loss(problem.targets.head(n), set.weights.head(n), problem.classes);
  const FoldPlan plan =
      FoldPlan::Of(set, RowKind::kLikeTraining, recipe.members, n, problem.random);
  std::vector<NetworkTrainer> trainers;
  std::vector<std::vector<Piece>> tested;
  for (int fold = 0; fold < plan.folds; ++fold) {
    if (plan.Train(fold).empty()) return {};
    trainers.emplace_back(problem, recipe, plan.Train(fold), loss.Start());
    tested.push_back(plan.Test(fold));
  }

  FittedScorer best{Networks::kName, nullptr, Matrix(set.rows(), problem.outputs())};
  double least = INFINITY;
  std::vector<FloatMatrix> scores(trainers.size());
  for (Index checkpoint = 0; checkpoint < kCheckpoints; ++checkpoint) {
    const double started = problem.job.Seconds();
    problem.job.For(plan.folds, [&](Index fold) {
      const auto m = static_cast<size_t>(fold);
      for (Index step = recipe.steps * checkpoint / kCheckpoints;
           step < recipe.steps * (checkpoint + 1) / kCheckpoints; ++step) {
        problem.job.Checkpoint();
        trainers[m].Step(step);
      }
      scores[m] = trainers[m].network().At(set.WithPieces(tested[m]).x).leftCols(problem.outputs());
    });
    FloatMatrix held_out = FloatMatrix::Zero(n, problem.outputs());
    std::vector<Network> members;
    for (size_t m = 0; m < trainers.size(); ++m) {
      members.push_back(trainers[m].network());
      for (Index i = 0; const Piece& piece : tested[m])
        held_out.row(piece.row) += static_cast<float>(piece.share) * scores[m].row(i++);
    }
    if (const double total = loss.Total(0, held_out); total < least) {
      least = total;
      best.scorer = std::make_shared<Networks>(std::move(members), problem.outputs());
      best.held_out.topRows(n) = held_out.cast<double>();
      if (Knob("V", 0) > 1) fprintf(stderr, "# net %d %g\n", (int)checkpoint, total / n);
    }
    if (!problem.job.CanAfford(problem.job.Seconds() - started)) break;
  }
  if (best.scorer) ScoreTheRest(*best.scorer, n, problem, best.held_out);
  return best;
}

}  // namespace gpserve
