#include <algorithm>
#include <cmath>

#include "core/data/errors.h"
#include "core/insight/mixed_rows.h"
#include "core/insight/predictive.h"
#include "core/math/special.h"

namespace gpserve {
namespace {

constexpr size_t kMostMeasured = 32;
constexpr Index kSwaps = 4;
constexpr double kGivenAway = 0.03;  // of the targets' scatter
constexpr size_t kSuspects = 4;

// The model's answers about some training rows, when some of their columns are taken from others.
class Permutations {
 public:
  Permutations(const Predictive& model, const TrainingSet& rows)
      : model_(model), set_(rows), rows_(InputBlock::Of(rows)) {
    // Among known groups, a measurement would matter for naming one.
    for (RowContext& row_context : rows_.row_contexts) {
      if (rows.structure.expects_new_groups())
        row_context = {row_context.time, RowContext::kNewGroup, row_context.exposure, false,
                       RowKind::kNewGroup};
    }
    own_ = model.Answers(rows_, std::nullopt);
  }

  // How much the loss rises without these columns, if the model's own answers are true. Its
  // training targets would flatter the columns by which it has learned them.
  double LossWithout(const std::vector<bool>& dropped) const {
    const Matrix without = Without(dropped);
    if (model_.classes() != nullptr)
      return set_.Mean((own_.array() * ((own_.array() + kTiny) / (without.array() + kTiny)).log())
                           .rowwise()
                           .sum());
    // Between normals of the same moments.
    const Eigen::ArrayXd ratios = own_.col(1).array() / without.col(1).array();
    const Eigen::ArrayXd gaps = (own_.col(0) - without.col(0)).array() / without.col(1).array();
    return set_.Mean(((((ratios.square() + gaps.square()).min(kFarthest) - 1) / 2) - ratios.log())
                         .unaryExpr([](double loss) { return std::isfinite(loss) ? loss : 0; }));
  }

 private:
  static constexpr double kTiny = 1e-3;
  static constexpr double kFarthest =
      9;  // a few swaps may all fall to one side, or miss a heavy tail

  Matrix Without(const std::vector<bool>& dropped) const {
    MixedRows mixed(model_.inputs());
    const Index n = set_.rows();
    Matrix sums = 0 * own_;
    Vector squares = Vector::Zero(n);
    for (Index swap = 1; swap <= kSwaps; ++swap) {
      for (Index i = 0; i < n; ++i)
        mixed.Add(MixedRows::Row::Of(rows_, (i + swap) % n), MixedRows::Row::Of(rows_, i), dropped);
      const Matrix answers = model_.Answers(mixed.Take(), std::nullopt);
      sums += answers / kSwaps;
      squares += ((answers.col(0) - own_.col(0)).cwiseAbs2() + answers.col(1).cwiseAbs2()) / kSwaps;
    }
    if (model_.classes() == nullptr)
      sums.col(1) = (squares - (sums.col(0) - own_.col(0)).cwiseAbs2()).cwiseSqrt();
    return sums;
  }

  const Predictive& model_;
  const TrainingSet& set_;
  InputBlock rows_;
  Matrix own_;
};

// How far the targets of rows that are neighbours in some features lie apart, as a share of how far
// those of any two rows do. It asks no model, so one leak cannot hide behind another.
double ScatterLeftBy(const TrainingSet& all, const std::vector<Index>& features, bool classes) {
  const TrainingSet set = all.FirstRows(kSurveyedRows).WithFeatures(features);
  // Repeats were merged, so each row stands beside its own.
  std::vector<Index> order;
  for (Index i = 0; i < set.rows(); ++i)
    order.insert(order.end(), static_cast<size_t>(std::clamp(set.counts[i], 1.0, 100.0)), i);
  Random(0).Shuffle(order);
  const auto scatter = [&] {
    double sum = 0;
    for (size_t k = 1; k < order.size(); ++k) {
      const double gap = set.targets[order[k]] - set.targets[order[k - 1]];
      sum += classes ? static_cast<double>(gap != 0) : Square(gap);
    }
    return sum;
  };
  const double by_chance = scatter();
  std::ranges::stable_sort(order, [&](Index a, Index b) {
    return std::ranges::lexicographical_compare(set.x.row(a), set.x.row(b));
  });
  // Even a perfect column changes class between its runs.
  return (scatter() - (classes ? set.targets.maxCoeff() : 0)) / by_chance;
}

}  // namespace

void MeasureRelevance(const Predictive& model, const TrainingSet& set, Job& job,
                      FitSummary& summary) {
  const std::vector<MixedRows::Source> sources = MixedRows(model.inputs()).columns();
  std::vector<std::pair<ColumnSummary*, size_t>> columns;
  for (size_t k = 0; k < sources.size(); ++k) {
    if (!sources[k].features.empty())
      columns.emplace_back(
          &*std::ranges::find(summary.columns, sources[k].name, &ColumnSummary::name), k);
  }
  if (columns.size() < 2) return;
  std::ranges::stable_sort(columns, std::greater(),
                           [](const auto& column) { return column.first->relevance; });
  columns.resize(std::min(columns.size(), kMostMeasured));

  const Job::Stage stage(job, "measuring relevance", 1);
  // A small fit must not spend long on this. A density's answers cost more, and each says more.
  const bool classes = model.classes() != nullptr;
  const Index answers = classes ? std::clamp<Index>(4 * set.rows(), 1000, 20'000)
                                : std::clamp<Index>(set.rows(), 1000, 6000);
  const TrainingSet rows =
      set.FirstRows(std::clamp<Index>(answers / (kSwaps * std::ssize(columns)), 24, 400));
  const Permutations permutations(model, rows);
  Vector losses(columns.size());
  job.For(losses.size(), [&](Index k) {
    std::vector<bool> dropped(sources.size());
    dropped[columns[static_cast<size_t>(k)].second] = true;
    losses[k] = std::max(permutations.LossWithout(dropped), 0.0);
  });
  // A model that has given way to the baseline loses nothing without any.
  if (!(losses.sum() > 1e-9)) {
    for (ColumnSummary& column : summary.columns) column.relevance = 0;
    return;
  }
  double measured = 0;
  for (const auto& [column, source] : columns) measured += column->relevance;
  for (Index k = 0; const auto& [column, source] : columns)
    column->relevance = measured * losses[k++] / losses.sum();

  const double gain = summary.baseline_loss - summary.held_out_loss;
  if (gain <= (classes ? 0.8 * summary.baseline_loss : 1.5)) return;
  std::ranges::stable_sort(columns, std::greater(),
                           [](const auto& column) { return column.first->relevance; });
  for (const auto& [column, source] :
       std::span(columns).first(std::min(columns.size(), kSuspects))) {
    if (ScatterLeftBy(set, sources[source].features, classes) < kGivenAway)
      summary.warnings.push_back(
          "column " + Quoted(column->name) +
          " all but gives the target away; if it will not be known when you predict, ignore it");
  }
}

}  // namespace gpserve
