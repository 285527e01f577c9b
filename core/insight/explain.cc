// Interventional Shapley values: a column that is absent takes its value from a background row.

#include <algorithm>
#include <bit>
#include <cfloat>

#include "core/api/guarded.h"
#include "core/api/limits.h"
#include "core/api/supervisor.h"
#include "core/data/errors.h"
#include "core/insight/mixed_rows.h"
#include "core/insight/predictive.h"

namespace gpserve {
namespace {

// For each background row. Within this many answers, the values are exact.
constexpr size_t kAnswers = 128;
constexpr size_t kSampledAnswers = 40;
// Each answer takes time for each column, so the answers must not grow with the columns too. Beyond
// this many, the columns in which two rows differ least change in a few batches.
constexpr size_t kMostSteps = 256;
constexpr size_t kBatches = 32;

// The players that change together. They share the effect by how far they move.
using Step = std::vector<Index>;

std::vector<Step> StepsFor(const Vector& distances, Random& random) {
  std::vector<Index> players = OrderOf(distances);
  std::vector<Step> steps;
  const size_t batched = players.size() > kMostSteps ? players.size() + kBatches - kMostSteps : 0;
  for (const Index player : std::span(players).subspan(batched)) steps.push_back({player});
  std::ranges::sort(steps);
  players.resize(batched);
  random.Shuffle(players);
  if (batched > 0) steps.resize(kMostSteps);
  for (size_t k = 0; const Index player : players)
    steps[kMostSteps - 1 - (k++ % kBatches)].push_back(player);
  return steps;
}

class Shapley {
 public:
  // With a level, it explains that quantile.
  Shapley(const Predictive& model, std::optional<double> level)
      : model_(model), level_(level), mixed_(model.inputs()) {}

  const std::vector<MixedRows::Source>& columns() const { return mixed_.columns(); }

  // What each column gives to the change in one output, from a background row to a row.
  Vector Share(const MixedRows::Row& row, const MixedRows::Row& background, Index output,
               Random& random) {
    Supervisor::Checkpoint();
    Vector effects = Vector::Zero(std::ssize(columns()));
    // A column in which the two agree adds nothing in any company.
    std::vector<size_t> players;
    for (size_t k = 0; k < columns().size(); ++k) {
      if (mixed_.Differ(k, row, background)) players.push_back(k);
    }
    if (players.empty()) return effects;
    const bool exact = players.size() < std::bit_width(kAnswers);
    const Vector shares = exact ? OverAllSubsets(row, background, output, players)
                                : OverSomeOrders(row, background, output, players, random);
    for (Index k = 0; const size_t column : players)
      effects[static_cast<Index>(column)] = shares[k++];
    return effects;
  }

 private:
  Vector Answer(Index output) { return model_.Answers(mixed_.Take(), level_).col(output); }

  Vector OverAllSubsets(const MixedRows::Row& row, const MixedRows::Row& background, Index output,
                        const std::vector<size_t>& players) {
    const size_t count = players.size();
    std::vector<bool> chosen(columns().size());
    for (size_t subset = 0; subset < size_t{1} << count; ++subset) {
      for (size_t k = 0; k < count; ++k) chosen[players[k]] = ((subset >> k) & 1U) != 0;
      mixed_.Add(row, background, chosen);
    }
    const Vector answers = Answer(output);
    // The chance that a given set of so many others comes just before a player.
    std::vector<double> chances = {1 / static_cast<double>(count)};
    for (size_t size = 1; size < count; ++size)
      chances.push_back(chances.back() * static_cast<double>(size) /
                        static_cast<double>(count - size));
    Vector shares = Vector::Zero(std::ssize(players));
    for (size_t subset = 0; subset < size_t{1} << count; ++subset) {
      for (size_t k = 0; k < count; ++k) {
        const size_t with = subset | (size_t{1} << k);
        if (with != subset)
          shares[static_cast<Index>(k)] +=
              chances[std::popcount(subset)] *
              (answers[static_cast<Index>(with)] - answers[static_cast<Index>(subset)]);
      }
    }
    return shares;
  }

  // Each order is also taken backwards, which is exact for effects of single steps and of pairs.
  Vector OverSomeOrders(const MixedRows::Row& row, const MixedRows::Row& background, Index output,
                        const std::vector<size_t>& players, Random& random) {
    const Vector distances = Vector::NullaryExpr(std::ssize(players), [&](Index k) {
      return mixed_.SquaredDistance(players[static_cast<size_t>(k)], row, background) + DBL_MIN;
    });
    std::vector<Step> steps = StepsFor(distances, random);
    const size_t pairs = std::max<size_t>(kSampledAnswers / (2 * steps.size()), 1);
    Vector shares = Vector::Zero(distances.size());
    for (size_t pair = 0; pair < pairs; ++pair) {
      random.Shuffle(steps);
      // Going on from the row to the background in the same order is the way back reversed.
      std::vector<bool> chosen(columns().size());
      for (const bool taken : {true, false}) {
        for (const Step& step : steps) {
          mixed_.Add(row, background, chosen);
          for (const Index k : step) chosen[players[static_cast<size_t>(k)]] = taken;
        }
      }
      const Vector answers = Answer(output);
      for (Index i = 0, back = std::ssize(steps); const Step& step : steps) {
        const double change = answers[i + 1] - answers[i] + answers[back + i] -
                              answers[(back + i + 1) % answers.size()];
        shares(step) +=
            change / static_cast<double>(2 * pairs) * (distances(step) / distances(step).sum());
        ++i;
      }
    }
    return shares;
  }

  const Predictive& model_;
  std::optional<double> level_;
  MixedRows mixed_;
};

// The output to explain, unless that is each row's most probable class.
absl::StatusOr<std::optional<Index>> OutputOf(const ExplainQuery& query,
                                              const Categories* classes) {
  const bool in_range = !query.quantile || (*query.quantile > 0 && *query.quantile < 1);
  GPSERVE_RETURN_IF_ERROR(Enforce({
      {classes != nullptr && (query.quantile || query.spread),
       "quantile and spread are not for a classifier; leave them out"},
      {classes == nullptr && !query.label.empty(), "label is only for a classifier; leave it out"},
      {query.quantile && query.spread, "ask for a quantile or for the spread, not both"},
      {!in_range, "the quantile's level must lie strictly between 0 and 1, such as 0.95"},
  }));
  if (classes == nullptr) return query.spread ? 1 : 0;
  if (query.label.empty()) return std::nullopt;
  return FindClass(*classes, query.label);
}

// A row with unknown cells is explained through its completions, whose answers need not average to
// its own. What is left over goes to the columns that were unknown, by how far their
// completions lie apart in the model's own scale.
void ShareRemainder(const InputBlock& row, const Eigen::RowVectorXf& scale,
                    const std::vector<MixedRows::Source>& columns, double remainder,
                    Vector& effects) {
  const Eigen::RowVectorXf ranges =
      (row.x.colwise().maxCoeff() - row.x.colwise().minCoeff()).cwiseProduct(scale);
  Vector unknown = Vector::Zero(effects.size());
  for (Index k = 0; k < unknown.size(); ++k) {
    for (const Index j : columns[static_cast<size_t>(k)].features)
      unknown[k] += ranges[j] * ranges[j];
  }
  const Vector shares = unknown.any() ? unknown : Vector(effects.cwiseAbs());
  if (shares.any()) effects += remainder * shares / shares.sum();
}

// Ties go to the earlier column.
void AddReasons(const std::vector<MixedRows::Source>& columns, const Vector& effects,
                std::vector<MainReason>& reasons) {
  const std::vector<Index> order = OrderOf(Vector(-effects.cwiseAbs()));
  for (size_t rank = 0; MainReason & reason : reasons) {
    const double effect = rank < order.size() ? effects[order[rank]] : 0;
    reason.column.push_back(effect == 0 ? "" : columns[static_cast<size_t>(order[rank])].name);
    reason.effect.push_back(effect);
    ++rank;
  }
}

}  // namespace

absl::StatusOr<Explanation> Predictive::Explain(const Table& rows,
                                                const ExplainQuery& query) const {
  return Guarded([&]() -> absl::StatusOr<Explanation> {
    const size_t count = RowsAskedAbout(rows, 0);
    GPSERVE_RETURN_IF_ERROR(CheckLimit("rows to explain", count, limits::kExplainedRows));
    GPSERVE_ASSIGN_OR_RETURN(const std::optional<Index> stated, OutputOf(query, classes()));
    const Reference& all = reference();
    Shapley shapley(*this, query.quantile);
    const Eigen::RowVectorXd bases =
        all.background_shares.transpose().lazyProduct(Answers(Background(), query.quantile));

    Explanation explanation;
    explanation.reasons.resize(std::min(query.top, std::max<size_t>(shapley.columns().size(), 1)));
    const auto explain = [&](const InputBlock& row) {
      const Eigen::RowVectorXd answers = Answers(row, query.quantile);
      const Index output = stated.value_or(std::ranges::max_element(answers) - answers.begin());
      Random random(0);  // the same orders for each row, whatever its batch
      Vector effects = Vector::Zero(std::ssize(shapley.columns()));
      for (Index k = 0; const Index background : all.background) {
        effects += all.background_shares[k] *
                   shapley.Share(MixedRows::Row::Of(row, k % row.x.rows()),
                                 MixedRows::Row::Of(all.rows, background), output, random);
        ++k;
      }
      ShareRemainder(row, inputs().scale(), shapley.columns(),
                     answers[output] - bases[output] - effects.sum(), effects);

      if (classes() != nullptr)
        explanation.label.push_back(classes()->labels()[static_cast<size_t>(output)]);
      explanation.answer.push_back(answers[output]);
      explanation.base.push_back(bases[output]);
      if (query.top > 0) return AddReasons(shapley.columns(), effects, explanation.reasons);
      for (Index k = 0; const MixedRows::Source& column : shapley.columns())
        explanation.effects[column.name].push_back(effects[k++]);
    };
    const auto explain_each = [&](const InputBlock& block) {
      for (size_t i = 0; i < block.rows(); ++i) explain(block.Rows(i, 1));
    };
    GPSERVE_RETURN_IF_ERROR(
        inputs().ForEachBlock(rows, count, query.first_row, explain_each).status());
    return explanation;
  });
}

}  // namespace gpserve
