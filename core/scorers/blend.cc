#include "core/scorers/blend.h"

#include "core/scorers/network.h"
#include "core/scorers/projected_gp.h"

namespace gpserve {
namespace {

std::shared_ptr<const Scorer> LoadScorer(RecordReader saved, Index dimensions, Index outputs) {
  if (saved.Text("kind") == ProjectedGp::kName)
    return std::make_shared<ProjectedGp>(saved, dimensions, outputs);
  RecordReader::Require(saved.Text("kind") == Networks::kName, "kind");
  return std::make_shared<Networks>(saved, dimensions, outputs);
}

}  // namespace

Blend Blend::Of(RecordReader saved, Index dimensions, Index outputs) {
  if (!saved.Has("forest")) return {};
  Blend blend{std::make_shared<Forest>(saved.Child("forest"), dimensions, outputs)};
  for (const RecordReader& part : saved.Children("scorers")) {
    blend.others.push_back(
        {part.Positive("share"), LoadScorer(part.Child("scorer"), dimensions, outputs)});
    RecordReader::Require(blend.others.back().share <= 1, "share");
  }
  return blend;
}

Matrix Blend::At(Features x) const {
  const Matrix of_trees = forest->At(x);
  Matrix scores = of_trees;
  for (const auto& [share, scorer] : others) {
    // Far beyond the data a scorer may overflow, but there the blend has no weight.
    const Matrix own = scorer->At(x);
    scores += share * own.array().isFinite().select(own - of_trees, 0);
  }
  return scores;
}

}  // namespace gpserve
