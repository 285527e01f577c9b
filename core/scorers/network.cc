#include "core/scorers/network.h"

#include <string>

#include "core/data/record_matrix.h"

namespace gpserve {
namespace {

std::string NameOfLayer(size_t layer) { return "layer" + std::to_string(layer); }

}  // namespace

Network Network::Load(RecordReader saved, Index dimensions, Index outputs) {
  const Index inputs = std::ssize(saved.Array<float>("embedding")) / kEmbeddingRows;
  RecordReader::Require(dimensions > 0 && inputs > 0 && inputs % dimensions == 0, "embedding");
  Network network{ReadMatrix<float>(saved, "embedding", inputs), {}};
  RecordReader::Require(network.embedding.rows() == kEmbeddingRows, "embedding");
  for (size_t layer = 0; FloatMatrix & weights : network.weights) {
    const std::string name = NameOfLayer(layer);
    weights = ReadMatrix<float>(saved, name, layer + 1 == kLayers ? Padded(outputs) : kWidth);
    RecordReader::Require(weights.rows() == 1 + (layer++ == 0 ? inputs : kWidth), name);
  }
  return network;
}

Record Network::Save() const {
  Record record = RecordOf("embedding", embedding);
  for (size_t layer = 0; layer < kLayers; ++layer) Put(record, NameOfLayer(layer), weights[layer]);
  return record;
}

FloatMatrix Network::Angles(Features x) const {
  const Index d = x.cols();
  const auto cosines = embedding.rightCols(embedding.cols() - d).array();
  FloatMatrix angles(x.rows(), cosines.cols());
  for (Index first = 0; first < angles.cols(); first += d) angles.middleCols(first, d) = x;
  return (angles.array().rowwise() * cosines.row(kFrequency)).rowwise() + cosines.row(kPhase);
}

FloatMatrix Network::Inputs(Features x) const {
  const FloatMatrix angles = Angles(x);
  // Padded, so that every value takes the same vector instructions.
  const FloatMatrix cosines = PaddedCopy<float>(angles).array().cos();
  FloatMatrix inputs(x.rows(), embedding.cols());
  inputs << x, cosines.leftCols(angles.cols()) / 2;
  return inputs;
}

FloatMatrix Network::Layer(size_t layer, const FloatMatrix& below) const {
  const FloatMatrix& own = weights[layer];
  FloatMatrix values(below.rows(), own.cols());
  Simd<float>().Product(RowsOf(below), RowsOf(own.topRows(below.cols())), MutableRowsOf(values));
  values.rowwise() += own.row(below.cols());
  return values;
}

FloatMatrix Network::Sigmoid(const FloatMatrix& values) {
  FloatMatrix odds = -values;
  Simd<float>().Exp(SpanOf(odds));
  return (1 + odds.array()).inverse();
}

FloatMatrix Network::At(Features x) const {
  FloatMatrix values = Layer(0, Inputs(x) * embedding.row(kGain).asDiagonal());
  for (size_t layer = 1; layer < kLayers; ++layer)
    values = Layer(layer, values.cwiseProduct(Sigmoid(values)));
  return values;
}

Networks::Networks(RecordReader saved, Index dimensions, Index outputs) : outputs_(outputs) {
  for (const RecordReader& member : saved.Children("members"))
    members_.push_back(Network::Load(member, dimensions, outputs));
  RecordReader::Require(!members_.empty(), "members");
}

Matrix Networks::At(Features x) const {
  Matrix sum = Matrix::Zero(x.rows(), outputs_);
  for (const Network& member : members_) sum += member.At(x).leftCols(outputs_).cast<double>();
  return sum / static_cast<double>(members_.size());
}

}  // namespace gpserve
