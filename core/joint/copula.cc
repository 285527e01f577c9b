#include "core/joint/copula.h"

#include <algorithm>
#include <cmath>

#include "core/api/supervisor.h"
#include "core/math/special.h"

namespace gpserve {
namespace {

constexpr size_t kDrawsOfAWord = 4;  // of 16 bits each

// A row may load on hundreds of factors, so their values are looked up among evenly spread ones.
const std::vector<float>& NormalScores() {
  static const std::vector<float> kScores = [] {
    std::vector<float> scores(size_t{1} << 16U);
    for (std::ptrdiff_t k = 0; float& score : scores)
      score = static_cast<float>(NormalScore(k++, std::ssize(scores)));
    return scores;
  }();
  return kScores;
}

void AddFactor(double weight, Random random, std::vector<double>& sums) {
  const std::vector<float>& scores = NormalScores();
  for (size_t first = 0; first < sums.size(); first += kDrawsOfAWord) {
    const uint64_t word = random.Bits();
    for (size_t k = 0; k < kDrawsOfAWord; ++k)
      sums[first + k] += weight * scores[(word >> (16 * k)) & 0xFFFFU];
  }
}

}  // namespace

Copula::Copula(const Predictive& model, const Table& rows, const DensityQuery& query)
    : model_(model), seed_(query.seed), first_row_(query.first_row), samples_(query.samples) {
  const std::vector<std::string>& names = model.inputs().row_contexts().group_columns;
  if (samples_ > 0 && !names.empty())
    groups_ = RowContextReader{.group_columns = names}.GroupKeys(rows).numbers;
}

std::vector<double> Copula::LevelsOf(const InputBlock& block, size_t row) const {
  const size_t place = block.first + row;
  Random own(seed_, first_row_ + place);
  std::vector<Loading> loadings;
  if (model_.inputs().information())
    loadings = model_.LoadingsOf(block.Rows(row, 1), groups_.empty() ? NAN : groups_[place]);
  double shared = 0;
  for (const Loading& loading : loadings) shared += Square(loading.weight);

  std::vector<double> levels(samples_);
  if (std::isnan(shared) || shared <= 0 || shared >= 1 + 1e-6) {
    for (double& level : levels) level = own.Uniform();
    return levels;
  }
  // A little noise of its own fills the gaps between the looked-up values.
  const double factor = std::min(std::sqrt(0.9999 / shared), 1.0);
  levels.resize(kDrawsOfAWord * (1 + (samples_ / kDrawsOfAWord)));
  for (const Loading& loading : loadings) {
    Supervisor::Checkpoint();
    AddFactor(factor * loading.weight, Random(~seed_, loading.factor), levels);
  }
  levels.resize(samples_);
  const double rest = std::sqrt(1 - (Square(factor) * shared));
  for (double& level : levels)
    level = std::clamp(NormalCdf(level + (rest * own.Normal())), 0x1p-53, 1 - 0x1p-53);
  return levels;
}

}  // namespace gpserve
