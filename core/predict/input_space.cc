#include "core/predict/input_space.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <numeric>
#include <utility>

#include "core/api/supervisor.h"
#include "core/data/errors.h"
#include "core/data/record_indices.h"
#include "core/data/record_matrix.h"
#include "core/distribution/curve.h"
#include "core/math/special.h"

namespace gpserve {
namespace {

constexpr size_t kBlock = 64;
constexpr Index kFewestCompletions = 3;
constexpr Index kMostCompletions = 24;
constexpr Index kFewestDonors = 128;
constexpr Index kBytesOfARow = 4096;  // that a model takes to answer it
constexpr double kMostDoubt = 1 - (0.5 / kMostCompletions);

Landmarks ReadLandmarks(RecordReader saved, size_t dimensions) {
  Landmarks landmarks;
  landmarks.points = ReadMatrix<float>(saved, "landmarks", static_cast<Index>(dimensions));
  landmarks.donors =
      static_cast<Index>(saved.Count("donors", static_cast<size_t>(landmarks.points.rows())));
  if (saved.Has("sample"))
    landmarks.sample = ReadMatrix<float>(saved, "sample", static_cast<Index>(dimensions));
  RecordReader::Require(landmarks.donors > 0 || dimensions == 0, "donors");
  const auto read = [&](const char* name) {
    return Eigen::RowVectorXf::Map(saved.Array<float>(name, dimensions).data(),
                                   static_cast<Index>(dimensions));
  };
  landmarks.scale = read("scale");
  landmarks.scale_for_levels = read(saved.Has("scale_for_levels") ? "scale_for_levels" : "scale");
  return landmarks;
}

InputSpace Read(RecordReader saved) {
  Encoder encoder(saved.Child("encoder"));
  Landmarks landmarks = ReadLandmarks(saved, encoder.width());
  std::optional<TrainingSample> training_sample;
  if (saved.Has("witnesses")) {
    // Without features, the sample has no width to tell its length by.
    if (encoder.width() == 0)
      landmarks.sample.resize(std::ssize(saved.Child("witnesses").Array("counts")), 0);
    RecordReader::Require(landmarks.sample.rows() > 0, "sample");
    training_sample = TrainingSample::Load(saved.Child("witnesses"), landmarks.sample.rows());
  }
  std::optional<Information> information;
  if (saved.Has("information")) {
    const RecordReader own = saved.Child("information");
    information = {own.Positive("observations"), own.Positive("signal_to_noise")};
    RecordReader::Require(training_sample.has_value(), "witnesses");
  }
  return {std::move(encoder),
          std::move(landmarks),
          RowContextReader::Load(saved.Child("occasions")),
          std::move(training_sample),
          saved.Has("repeats") ? RepeatMemory(saved.Child("repeats")) : RepeatMemory(),
          information};
}

}  // namespace

InputSpace::InputSpace(Encoder encoder, Landmarks landmarks, RowContextReader row_contexts,
                       std::optional<TrainingSample> training_sample, RepeatMemory memory,
                       std::optional<Information> information)
    : encoder_(std::move(encoder)),
      landmarks_(std::move(landmarks)),
      row_contexts_(std::move(row_contexts)),
      training_sample_(std::move(training_sample)),
      memory_(std::move(memory)),
      information_(information),
      scaled_by_feature_(
          PaddedCopy<float>((landmarks_.points * landmarks_.scale.asDiagonal()).transpose())) {}

InputSpace::InputSpace(RecordReader saved) : InputSpace(Read(saved)) {
  if (saved.Has("monotone")) monotone_ = ReadIndices(saved, "monotone", dimensions());
}

Record InputSpace::Save() const {
  return RecordOf("sample", landmarks_.sample, "encoder", encoder_, "landmarks", landmarks_.points,
                  "donors", landmarks_.donors, "scale", landmarks_.scale, "scale_for_levels",
                  landmarks_.scale_for_levels, "occasions", row_contexts_, "witnesses",
                  training_sample_, "repeats", memory_.empty() ? nullptr : &memory_, "monotone",
                  monotone_.empty() ? std::nullopt : std::optional(IndicesToSave(monotone_)),
                  "information", information_);
}

absl::StatusOr<UnseenCategories> InputSpace::ForEachBlock(
    const Table& table, size_t rows, uint64_t first_row,
    absl::FunctionRef<void(const InputBlock&)> visit) const {
  GPSERVE_ASSIGN_OR_RETURN(const Encoder::Cells cells, encoder_.Read(table, first_row));
  GPSERVE_ASSIGN_OR_RETURN(std::vector<RowContext> row_contexts,
                           row_contexts_.Read(table, first_row));
  // A table without columns names no group.
  if (!row_contexts_.empty()) row_contexts.resize(rows, {.kind = RowKind::kNewGroup});
  InputBlock block;
  // A model that cannot tell how many completions a row needs always wants the most, however few
  // its donors.
  if (landmarks_.sample.rows() > 0)
    block.smoothing = information_ ? 1 : Curve::NeighboursAmong(kMostCompletions);
  for (; block.first < rows; block.first += kBlock) {
    Supervisor::Checkpoint();
    const size_t count = std::min(kBlock, rows - block.first);
    block.x.resize(static_cast<Index>(count), dimensions());
    std::array<uint32_t, kBlock> places{};
    std::iota(places.begin(), places.end(), static_cast<uint32_t>(block.first));
    block.novelty = encoder_.Write(cells, std::span(places).first(count), kMostDoubt, block.x);
    block.starts.resize(count + 1);
    std::iota(block.starts.begin(), block.starts.end(), 0);
    if (block.x.hasNaN()) Complete(cells, block);
    const Supervisor::Loan loan = Supervisor::Borrow(
        static_cast<double>(block.x.rows() * (kBytesOfARow + (12 * dimensions()))));
    if (dimensions() > 0) AddNovelty(block);
    block.row_contexts.clear();
    for (size_t i = 0; i < count && !row_contexts.empty(); ++i)
      block.row_contexts.resize(static_cast<size_t>(block.starts[i + 1]),
                                row_contexts[block.first + i]);
    block.repeats.resize(memory_.empty() ? 0 : count);
    for (size_t i = 0; i < block.repeats.size(); ++i)
      block.repeats[i] =
          memory_.Of(Encoder::KeyOf(cells, block.first + i, block.row_context(i).group));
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

// For unknown features that have this share of the signal. Where the noise is low, it takes more to
// leave no gaps between them.
Index InputSpace::CompletionsNeeded(double share) const {
  if (!information_) return kMostCompletions;
  const double needed =
      kMostCompletions * std::sqrt(share * std::max(information_->signal_to_noise / 4, 1.5));
  return needed < kMostCompletions ? std::max(static_cast<Index>(needed) + 1, kFewestCompletions)
                                   : kMostCompletions;
}

FloatMatrix InputSpace::CompletionsOf(Features row) const {
  if (!row.hasNaN()) return row;
  const auto unknown = row.row(0).array().isNaN().eval();
  const bool has_sample = landmarks_.sample.rows() > 0;
  const Index needed = CompletionsNeeded(unknown.select(landmarks_.scale, 0.0F).squaredNorm() /
                                         landmarks_.scale.squaredNorm());
  const Index all = sample().rows();
  const Features donors =
      sample().topRows(std::min(all, std::max(all * needed / kMostCompletions, kFewestDonors)));
  const Eigen::RowVectorXf known = unknown.select(0.0F, row.row(0));
  bool lacks_level = false;
  for (Index j = 0; const size_t column : encoder_.column_of_feature())
    lacks_level |= unknown[j++] && encoder_.is_categorical(column);
  Eigen::RowVectorXf metric =
      unknown.select(0.0F, lacks_level ? landmarks_.scale_for_levels : landmarks_.scale);
  const Eigen::RowVectorXf along = landmarks_.scale - metric;
  metric(monotone_).setZero();
  std::vector<std::pair<float, Index>> ranked;
  ranked.reserve(static_cast<size_t>(donors.rows()));
  for (Index j = 0; j < donors.rows(); ++j) {
    const float distance = (donors.row(j) - known).cwiseProduct(metric).squaredNorm();
    ranked.emplace_back(std::isnan(distance) ? INFINITY : distance, j);
  }
  const Index count = std::min(needed, donors.rows());
  const Index similar = has_sample ? std::max(count, donors.rows() / 8) : count;
  std::ranges::nth_element(ranked, ranked.begin() + similar - 1);
  ranked.resize(static_cast<size_t>(similar));
  if (has_sample) {
    // Evenly spaced along what is unknown, a few stand for many far better than by chance.
    for (auto& [place, j] : ranked) place = donors.row(j).dot(along.cwiseAbs2());
  }
  std::ranges::sort(ranked);
  FloatMatrix completions(count, row.cols());
  for (Index i = 0; i < count; ++i) {
    completions.row(i) = unknown.select(
        donors.row(ranked[static_cast<size_t>(((2 * i) + 1) * similar / (2 * count))].second),
        known);
  }
  return completions;
}

void InputSpace::Complete(const Encoder::Cells& cells, InputBlock& block) const {
  FloatMatrix trusted(1, dimensions());
  FloatMatrix all(block.x.rows() * kMostCompletions, dimensions());
  for (size_t i = 0; i < block.rows(); ++i) {
    FloatMatrix completions = CompletionsOf(block.x.middleRows(static_cast<Index>(i), 1));
    const std::array place = {static_cast<uint32_t>(block.first + i)};
    // A state that a few training rows were in gets its share of them, spread evenly.
    const auto is_partly_trusted = [&] {
      encoder_.Write(cells, place, /*doubt=*/0, trusted);
      return (trusted.array().isNaN() != block.x.row(static_cast<Index>(i)).array().isNaN()).any();
    };
    const bool mixes = block.smoothing > 0 && completions.rows() > 1 && is_partly_trusted();
    for (Index k = 0; mixes && k < completions.rows(); ++k) {
      const double doubt = std::fmod((static_cast<double>(k) + 0.5) * std::numbers::phi, 1.0);
      encoder_.Write(cells, place, doubt, trusted);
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

}  // namespace gpserve
