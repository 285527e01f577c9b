#include "core/predict/input_space.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <utility>

#include "core/api/supervisor.h"
#include "core/data/errors.h"
#include "core/data/record_matrix.h"
#include "core/math/special.h"
#include "core/process/layout.h"

namespace gpserve {
namespace {

constexpr size_t kBlock = 64;
constexpr Index kCompletions = 24;
constexpr Index kBytesOfARow = 4096;  // that a model takes to answer it
constexpr double kMostDoubt = 1 - (0.5 / kCompletions);

Landmarks ReadLandmarks(RecordReader saved, size_t dimensions) {
  Landmarks landmarks;
  landmarks.points = ReadMatrix<float>(saved, "landmarks", static_cast<Index>(dimensions));
  landmarks.donors =
      static_cast<Index>(saved.Count("donors", static_cast<size_t>(landmarks.points.rows())));
  if (saved.Has("sample"))
    landmarks.sample = ReadMatrix<float>(saved, "sample", static_cast<Index>(dimensions));
  RecordReader::Require(landmarks.donors > 0 || dimensions == 0, "donors");
  landmarks.scale = Eigen::Map<const Eigen::RowVectorXf>(
      saved.Array<float>("scale", dimensions).data(), static_cast<Index>(dimensions));
  return landmarks;
}

InputSpace Read(RecordReader saved) {
  Encoder encoder(saved.Child("encoder"));
  Landmarks landmarks = ReadLandmarks(saved, encoder.width());
  std::optional<Witnesses> witnesses;
  if (saved.Has("witnesses")) {
    // Without features, the sample has no width to tell its length by.
    if (encoder.width() == 0)
      landmarks.sample.resize(std::ssize(saved.Child("witnesses").Array("counts")), 0);
    RecordReader::Require(landmarks.sample.rows() > 0, "sample");
    witnesses = Witnesses::Load(saved.Child("witnesses"), landmarks.sample.rows());
  }
  return {
      std::move(encoder), std::move(landmarks),
      saved.Has("occasions") ? OccasionReader::Load(saved.Child("occasions")) : OccasionReader(),
      std::move(witnesses)};
}

constexpr Index kDonors = 128;
constexpr Index kCentres = 128;
constexpr Index kSampledRows = 1024;
constexpr Index kSampledCells = 50'000;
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

InputBlock InputBlock::Of(const TrainingSet& set) {
  InputBlock block = Of(set.x);
  block.occasions = set.structure.occasions;
  return block;
}

InputBlock InputBlock::Rows(size_t from, size_t count) const {
  const Index begin = start(from);
  const Index end = start(from + count);
  InputBlock part{.first = first + from,
                  .x = x.middleRows(begin, end - begin),
                  .starts = {},
                  .novelty = {},
                  .smooth = smooth};
  for (size_t row = from; row <= from + count; ++row) part.starts.push_back(start(row) - begin);
  if (!occasions.empty()) part.occasions.assign(occasions.begin() + begin, occasions.begin() + end);
  return part;
}

FloatMatrix InputBlock::Means() const {
  FloatMatrix means(rows(), x.cols());
  for (size_t i = 0; i < rows(); ++i)
    means.row(static_cast<Index>(i)) = completions(i).colwise().mean();
  return means;
}

void ForEachRun(const InputBlock& block, absl::FunctionRef<bool(const Occasion&)> side,
                absl::FunctionRef<void(size_t, const InputBlock&)> visit) {
  for (size_t first = 0, end = 1; end <= block.rows(); ++end) {
    if (end < block.rows() && side(block.occasion(end)) == side(block.occasion(first))) continue;
    end - first == block.rows() ? visit(0, block) : visit(first, block.Rows(first, end - first));
    first = end;
  }
}

InputSpace::InputSpace(Encoder encoder, Landmarks landmarks, OccasionReader occasions,
                       std::optional<Witnesses> witnesses)
    : encoder_(std::move(encoder)),
      landmarks_(std::move(landmarks)),
      occasions_(std::move(occasions)),
      witnesses_(std::move(witnesses)),
      scaled_by_feature_(
          PaddedCopy<float>((landmarks_.points * landmarks_.scale.asDiagonal()).transpose())) {}

InputSpace::InputSpace(RecordReader saved) : InputSpace(Read(saved)) {}

Record InputSpace::Save() const {
  return RecordOf("sample", landmarks_.sample, "encoder", encoder_, "landmarks", landmarks_.points,
                  "donors", landmarks_.donors, "scale", landmarks_.scale, "occasions",
                  occasions_.empty() ? nullptr : &occasions_, "witnesses", witnesses_);
}

absl::StatusOr<UnseenCategories> InputSpace::ForEachBlock(
    const Table& table, size_t rows, uint64_t first_row,
    absl::FunctionRef<void(const InputBlock&)> visit) const {
  GPSERVE_ASSIGN_OR_RETURN(const Encoder::Cells cells, encoder_.Read(table, first_row));
  GPSERVE_ASSIGN_OR_RETURN(std::vector<Occasion> occasions, occasions_.Read(table, first_row));
  // A table without columns names no group.
  if (!occasions_.empty()) occasions.resize(rows, {.familiar = false});
  InputBlock block;
  block.smooth = landmarks_.sample.rows() > 0;
  for (; block.first < rows; block.first += kBlock) {
    Supervisor::Checkpoint();
    const size_t count = std::min(kBlock, rows - block.first);
    block.x.resize(static_cast<Index>(count), dimensions());
    block.novelty.resize(count);
    for (size_t i = 0; i < count; ++i) {
      block.novelty[i] =
          encoder_.Write(cells, block.first + i, kMostDoubt,
                         {block.x.data() + (i * encoder_.width()), encoder_.width()});
    }
    block.starts.resize(count + 1);
    std::iota(block.starts.begin(), block.starts.end(), 0);
    if (block.x.hasNaN()) Complete(cells, block);
    const Supervisor::Loan loan = Supervisor::Borrow(
        static_cast<double>(block.x.rows() * (kBytesOfARow + (12 * dimensions()))));
    if (dimensions() > 0) AddNovelty(block);
    block.occasions.clear();
    for (size_t i = 0; i < count && !occasions.empty(); ++i)
      block.occasions.resize(static_cast<size_t>(block.starts[i + 1]), occasions[block.first + i]);
    visit(block);
  }
  return encoder_.CountUnseen(cells);
}

absl::StatusOr<FloatMatrix> InputSpace::Encode(const Table& table, uint64_t first_row) const {
  FloatMatrix x(static_cast<Index>(table.rows()), dimensions());
  const auto average = [&](const InputBlock& block) {
    x.middleRows(static_cast<Index>(block.first), static_cast<Index>(block.rows())) = block.Means();
  };
  GPSERVE_RETURN_IF_ERROR(ForEachBlock(table, table.rows(), first_row, average).status());
  return x;
}

FloatMatrix InputSpace::CompletionsOf(Features row) const {
  if (!row.hasNaN()) return row;
  const auto unknown = row.row(0).array().isNaN().eval();
  const bool has_sample = landmarks_.sample.rows() > 0;
  const Features donors = sample();
  const Eigen::RowVectorXf known = unknown.select(0.0F, row.row(0));
  const Eigen::RowVectorXf metric = unknown.select(0.0F, landmarks_.scale);
  std::vector<std::pair<float, Index>> ranked;
  for (Index j = 0; j < donors.rows(); ++j) {
    const float distance = (donors.row(j) - known).cwiseProduct(metric).squaredNorm();
    ranked.emplace_back(std::isnan(distance) ? INFINITY : distance, j);
  }
  const Index count = std::min(kCompletions, donors.rows());
  const Index similar = has_sample ? std::max(count, donors.rows() / 8) : count;
  std::ranges::partial_sort(ranked, ranked.begin() + similar);
  ranked.resize(static_cast<size_t>(similar));
  if (has_sample) {
    // Evenly spaced along what is unknown, a few stand for many far better than by chance.
    const Eigen::RowVectorXf along = landmarks_.scale - metric;
    for (auto& [place, j] : ranked) place = donors.row(j).dot(along.cwiseAbs2());
    std::ranges::sort(ranked);
  }
  FloatMatrix completions(count, row.cols());
  for (Index i = 0; i < count; ++i) {
    completions.row(i) = unknown.select(
        donors.row(ranked[static_cast<size_t>(((2 * i) + 1) * similar / (2 * count))].second),
        known);
  }
  return completions;
}

void InputSpace::Complete(const Encoder::Cells& cells, InputBlock& block) const {
  Eigen::RowVectorXf trusted(dimensions());
  FloatMatrix all(block.x.rows() * kCompletions, dimensions());
  for (size_t i = 0; i < block.rows(); ++i) {
    FloatMatrix completions = CompletionsOf(block.x.middleRows(static_cast<Index>(i), 1));
    // A state that a few training rows were in gets its share of them, spread evenly.
    for (Index k = 0; block.smooth && completions.rows() > 1 && k < completions.rows(); ++k) {
      const double doubt = std::fmod((static_cast<double>(k) + 0.5) * std::numbers::phi, 1.0);
      encoder_.Write(cells, block.first + i, doubt, SpanOf(trusted));
      completions.row(k) = trusted.array().isNaN().select(completions.row(k), trusted);
    }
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
  if (d == 0) return {.points = {}, .scale = {}, .sample = set.First(kDonors)};
  const Vector metric =
      (((1 - kEvenShare) * shares.array()) + (kEvenShare / static_cast<double>(d))).sqrt();
  Landmarks landmarks{
      .points = set.First(kDonors + kCentres), .donors = 0, .scale = metric.cast<float>()};
  landmarks.donors = landmarks.points.rows();
  landmarks.sample = set.First(std::clamp(kSampledCells / d, kDonors, kSampledRows));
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
