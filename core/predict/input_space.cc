#include "core/predict/input_space.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "core/data/errors.h"
#include "core/data/record_matrix.h"
#include "core/math/special.h"
#include "core/process/layout.h"

namespace gpserve {
namespace {

constexpr size_t kBlock = 64;
constexpr Index kCompletions = 24;

Landmarks ReadLandmarks(RecordReader saved, size_t dimensions) {
  Landmarks landmarks;
  landmarks.points = ReadMatrix<float>(saved, "landmarks", static_cast<Index>(dimensions));
  landmarks.donors =
      static_cast<Index>(saved.Count("donors", static_cast<size_t>(landmarks.points.rows())));
  RecordReader::Require(landmarks.donors > 0 || dimensions == 0, "donors");
  landmarks.scale = Eigen::Map<const Eigen::RowVectorXf>(
      saved.Array<float>("scale", dimensions).data(), static_cast<Index>(dimensions));
  return landmarks;
}

InputSpace Read(RecordReader saved) {
  Encoder encoder(saved.Child("encoder"));
  Landmarks landmarks = ReadLandmarks(saved, encoder.width());
  return {std::move(encoder), std::move(landmarks)};
}

constexpr Index kDonors = 128;
constexpr Index kCentres = 128;
constexpr Index kProbes = 300;
constexpr double kEvenShare = 0.1;       // so that no feature counts for nothing
constexpr float kShortestReach = 0.25F;  // in standard deviations

// The distance within which nine rows in ten have a landmark other than themselves.
float Reach(const FloatMatrix& rows, const FloatMatrix& landmarks) {
  const FloatMatrix by_feature = PaddedCopy<float>(landmarks.transpose());
  FloatMatrix distances(rows.rows(), by_feature.cols());
  Simd<float>().SquaredDistances(RowsOf(rows), RowsOf(by_feature), MutableRowsOf(distances));
  std::ranges::replace(SpanOf(distances), 0.0F, INFINITY);
  std::vector<float> nearest;
  for (Index i = 0; i < rows.rows(); ++i) {
    nearest.push_back(Simd<float>().Min(SpanOf(distances.row(i).head(landmarks.rows()))));
  }
  std::ranges::sort(nearest);
  const float reach = std::sqrt(nearest[nearest.size() * 9 / 10]);
  return std::isfinite(reach) ? std::max(reach, kShortestReach) : kShortestReach;
}

}  // namespace

InputBlock InputBlock::Of(Features x) {
  InputBlock block{
      .x = x, .starts = std::vector<Index>(static_cast<size_t>(x.rows()) + 1), .novelty = {}};
  std::iota(block.starts.begin(), block.starts.end(), 0);
  return block;
}

InputSpace::InputSpace(Encoder encoder, Landmarks landmarks)
    : encoder_(std::move(encoder)),
      landmarks_(std::move(landmarks)),
      scaled_by_feature_(
          PaddedCopy<float>((landmarks_.points * landmarks_.scale.asDiagonal()).transpose())) {}

InputSpace::InputSpace(RecordReader saved) : InputSpace(Read(saved)) {}

Record InputSpace::Save() const {
  return RecordOf("encoder", encoder_, "landmarks", landmarks_.points, "donors", landmarks_.donors,
                  "scale", landmarks_.scale);
}

absl::StatusOr<UnseenCategories> InputSpace::ForEachBlock(
    const Table& table, size_t rows, uint64_t first_row,
    absl::FunctionRef<void(const InputBlock&)> visit) const {
  GPSERVE_ASSIGN_OR_RETURN(const Encoder::Cells cells, encoder_.Read(table, first_row));
  InputBlock block;
  for (; block.first < rows; block.first += kBlock) {
    const size_t count = std::min(kBlock, rows - block.first);
    block.x.resize(static_cast<Index>(count), dimensions());
    block.novelty.resize(count);
    for (size_t i = 0; i < count; ++i) {
      block.novelty[i] = encoder_.Write(
          cells, block.first + i, {block.x.data() + (i * encoder_.width()), encoder_.width()});
    }
    block.starts.resize(count + 1);
    std::iota(block.starts.begin(), block.starts.end(), 0);
    if (block.x.hasNaN()) Complete(block);
    if (dimensions() > 0) AddNovelty(block);
    visit(block);
  }
  return encoder_.CountUnseen(cells);
}

absl::StatusOr<FloatMatrix> InputSpace::Encode(const Table& table, uint64_t first_row) const {
  FloatMatrix x(static_cast<Index>(table.rows()), dimensions());
  const auto average = [&](const InputBlock& block) {
    for (size_t i = 0; i < block.rows(); ++i) {
      x.row(static_cast<Index>(block.first + i)) = block.completions(i).colwise().mean();
    }
  };
  GPSERVE_RETURN_IF_ERROR(ForEachBlock(table, table.rows(), first_row, average).status());
  return x;
}

FloatMatrix InputSpace::CompletionsOf(Features row) const {
  if (!row.hasNaN()) return row;
  const auto unknown = row.row(0).array().isNaN().eval();
  std::vector<std::pair<float, Index>> donors;
  for (Index j = 0; j < landmarks_.donors; ++j) {
    const auto gaps =
        (landmarks_.points.row(j) - row.row(0)).cwiseProduct(landmarks_.scale).array();
    const float distance = unknown.select(0.0F, gaps).square().sum();
    donors.emplace_back(std::isnan(distance) ? INFINITY : distance, j);
  }
  std::ranges::sort(donors);
  FloatMatrix completions(std::min(kCompletions, landmarks_.donors), row.cols());
  for (Index i = 0; i < completions.rows(); ++i) {
    completions.row(i) =
        unknown.select(landmarks_.points.row(donors[static_cast<size_t>(i)].second), row.row(0));
  }
  return completions;
}

void InputSpace::Complete(InputBlock& block) const {
  FloatMatrix all(block.x.rows() * kCompletions, dimensions());
  for (size_t i = 0; i < block.rows(); ++i) {
    const FloatMatrix completions = CompletionsOf(block.x.middleRows(static_cast<Index>(i), 1));
    all.middleRows(block.starts[i], completions.rows()) = completions;
    block.starts[i + 1] = block.starts[i] + completions.rows();
  }
  block.x = all.topRows(block.starts.back());
}

void InputSpace::AddNovelty(InputBlock& block) const {
  const FloatMatrix scaled = block.x * landmarks_.scale.asDiagonal();
  FloatMatrix distances(scaled.rows(), scaled_by_feature_.cols());
  Simd<float>().SquaredDistances(RowsOf(scaled), RowsOf(scaled_by_feature_),
                                 MutableRowsOf(distances));
  for (size_t i = 0; i < block.rows(); ++i) {
    const float nearest =
        Simd<float>().Min(SpanOf(distances.row(block.start(i)).head(landmarks_.points.rows())));
    // This is 0.06 at the reach of the training rows, 0.5 at twice that and 0.94 at four times.
    block.novelty[i] = 1 - (1 / (1 + Square((block.novelty[i] + nearest) / 4)));
  }
}

Landmarks FindLandmarks(const TrainingSet& set, const Vector& shares, FitContext context) {
  const Index d = set.dimensions();
  if (d == 0) return {};
  const Vector metric =
      (((1 - kEvenShare) * shares.array()) + (kEvenShare / static_cast<double>(d))).sqrt();
  Landmarks landmarks{
      .points = set.First(kDonors + kCentres), .donors = 0, .scale = metric.cast<float>()};
  landmarks.donors = landmarks.points.rows();
  if (set.rows() > kDonors + kCentres) {
    const FloatMatrix centres = PlaceAnchors(set.x, Vector::Ones(set.rows()), metric, kCentres,
                                             context.random, context.job);
    landmarks.donors = kDonors;
    landmarks.points.conservativeResize(kDonors + centres.rows(), d);
    landmarks.points.bottomRows(centres.rows()) = centres;
  }
  const auto scale = landmarks.scale.asDiagonal();
  landmarks.scale /=
      Reach(set.x.bottomRows(std::min(set.rows(), kProbes)) * scale, landmarks.points * scale);
  return landmarks;
}

}  // namespace gpserve
