#pragma once

#include <array>
#include <vector>

#include "core/scorers/scorer.h"

namespace gpserve {

// A multilayer perceptron with SiLU activations. Its inputs are the features and a few cosines of
// each, which let it learn steps and fine detail.
struct Network {
  static constexpr Index kWidth = 128;
  static constexpr size_t kLayers = 4;
  // The rows of `embedding`, which has a column for each input.
  enum Embedding : uint8_t { kGain, kFrequency, kPhase, kEmbeddingRows };

  static Network Load(RecordReader saved, Index dimensions, Index outputs);
  Record Save() const;

  // The angles of the cosines.
  FloatMatrix Angles(Features x) const;
  // The inputs, before their gains.
  FloatMatrix Inputs(Features x) const;
  // The values of a layer, before any activation. Their width is padded.
  FloatMatrix Layer(size_t layer, const FloatMatrix& below) const;
  static FloatMatrix Sigmoid(const FloatMatrix& values);
  FloatMatrix At(Features x) const;

  FloatMatrix embedding;
  std::array<FloatMatrix, kLayers> weights;  // the last row of each is the bias
};

class Networks final : public Scorer {
 public:
  static constexpr const char* kName = "network";

  Networks(std::vector<Network> members, Index outputs)
      : members_(std::move(members)), outputs_(outputs) {}
  Networks(RecordReader saved, Index dimensions, Index outputs);

  Matrix At(Features x) const override;
  Record Save() const override { return RecordOf("kind", std::string(kName), "members", members_); }

 private:
  std::vector<Network> members_;
  Index outputs_;
};

}  // namespace gpserve
