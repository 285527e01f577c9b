// Features from free text, and from pairs of categories that have many levels.

#include <algorithm>
#include <optional>

#include "core/data/errors.h"
#include "core/math/special.h"
#include "core/prepare/preparation.h"
#include "core/prepare/screening.h"

namespace gpserve {
namespace {

// These bound the memory of one column, and the size of its part of the model.
constexpr size_t kMostTokensInAll = 10'000'000;
constexpr size_t kMostLearnedRows = 200'000;
constexpr Index kMostWeights = 1'000'000;
constexpr Index kMostTextResponses = 32;

constexpr size_t kMostPairedColumns = 8;
constexpr Index kFewestRowsForPairs = 1000;
constexpr double kEvidenceOfTokens = 3;  // in standard deviations

struct TokenColumn {
  std::shared_ptr<TokenEncoding> encoding;
  TokenRidge ridge;
  FloatMatrix features;  // of the rows that it has learned from
};

Levels LevelsOf(const Column& column, const Prepared& prepared) {
  return Levels::Of(column, Categories::Learn(column, prepared.InTraining()), prepared.rows);
}

// Whether too few rows have a text of their own to show what the score of a new text is worth.
bool NearlyAllRecur(const Levels& texts) {
  return 10 * std::ranges::count_if(texts.counts, [](double rows) { return rows <= 1; }) <
         std::ssize(texts.of_row);
}

// Keeps the rows of each level in one fold. Otherwise a text that they share would stand for them,
// and say nothing of new ones. With too few levels for that, it returns `folds`.
std::vector<int> FoldsByLevel(const Levels& levels, std::vector<int> folds) {
  const int count = std::ranges::max(folds) + 1;
  if (std::ssize(levels.counts) >= 2 * Index{count})
    std::ranges::transform(levels.of_row, folds.begin(),
                           [&](Index level) { return static_cast<int>(level % count); });
  return folds;
}

TokenColumn LearnTokens(const Table& table, const Column& column, std::vector<std::string> partners,
                        const Matrix& responses, std::vector<int> folds, Job& job,
                        const Prepared& prepared) {
  const Tokenizer tokenizer(column, partners, table);
  std::vector<Tokens> tokens;
  for (size_t in_all = 0; in_all < kMostTokensInAll &&
                          tokens.size() < std::min(prepared.rows.size(), kMostLearnedRows);)
    in_all += tokens.emplace_back(tokenizer.Of(prepared.rows.index[tokens.size()])).size();
  Vocabulary vocabulary(tokens, static_cast<size_t>(kMostWeights / (responses.cols() + 3)));
  std::vector<Vocabulary::Row> rows;
  rows.reserve(tokens.size());
  for (Tokens& own : tokens)
    rows.push_back(vocabulary.Describe(std::exchange(own, {}), /*in_training=*/true));

  TokenRidge ridge(std::move(rows), vocabulary.size(), /*with_recurrence=*/partners.empty(),
                   responses, prepared.set.weights, std::move(folds));
  auto [weights, features, error] = ridge.Solve(Vector::Ones(ridge.rows()), job);
  return {std::make_shared<TokenEncoding>(std::move(partners), std::move(vocabulary),
                                          std::move(weights), features),
          std::move(ridge), std::move(features)};
}

// A score test of whether its held-out scores follow what the other features leave of the
// responses.
bool AddsSomething(const TokenColumn& learned, const TrainingSet& set,
                   const std::vector<Index>& others, const Matrix& left) {
  const Index n = learned.features.rows();
  const Matrix scores =
      Residuals(set, learned.features.leftCols(left.cols()).cast<double>(), others);
  const Vector products =
      scores.cwiseProduct(left.topRows(n)).rowwise().sum().cwiseProduct(set.weights.head(n));
  return products.sum() > kEvidenceOfTokens * std::sqrt(products.dot(
                                                  SumOverClusters(set.clusters, products).col(0)));
}

absl::Status AddTokens(const Table& table, const std::string& name, TokenColumn learned, Job& job,
                       Prepared& prepared) {
  GPSERVE_RETURN_IF_ERROR(
      AddEncoding(table, name, learned.encoding, job, prepared, learned.features));
  prepared.token_ridges.emplace(name, std::move(learned.ridge));
  return absl::OkStatus();
}

// For the column whose features were added last.
void DescribeText(const Column& column, Prepared& prepared) {
  ColumnSummary& summary = prepared.SummaryOf(column.name);
  summary.kind = ColumnKind::kText;
  Column& familiarity =
      prepared.familiarities[column.name] = {column.name, std::vector<double>(column.size())};
  for (Index i = 0; const uint32_t row : prepared.rows.index) {
    summary.missing +=
        (column.is_text() ? column.text[row].empty() : std::isnan(column.numbers[row])) ? 1 : 0;
    familiarity.numbers[row] = prepared.set.x(i++, prepared.set.dimensions() - 1);
  }
}

}  // namespace

absl::Status AddTexts(const Table& table, const Column& groups, const std::vector<int>& folds,
                      Job& job, Prepared& prepared) {
  if (prepared.rows.texts.empty()) return absl::OkStatus();
  const TrainingSet& set = prepared.set;
  // The text is asked only for what the numbers and the small categories leave. Random effects have
  // seen the other rows' targets, which would come back through those rows' tokens.
  const Matrix responses = ResponsesOf(set, prepared.classes(), kMostTextResponses);
  std::vector<Index> fixed = Screen(set, responses).features;
  std::erase_if(fixed, [&](Index j) {
    return std::ranges::count(prepared.columns_with_effects, prepared.NameOfFeature(j)) > 0;
  });

  const Matrix left = Residuals(set, responses, fixed);
  for (const Column* column : prepared.rows.texts) {
    ColumnSummary& summary = prepared.SummaryOf(column->name);
    const bool alone = summary.kind != ColumnKind::kCategorical;
    // Its category remembers such a text, so the words need only say what holds for new ones.
    const bool by_text =
        !alone && groups.size() == 0 && NearlyAllRecur(LevelsOf(*column, prepared));
    const std::vector<int> own_folds =
        by_text || groups.size() > 0
            ? FoldsByLevel(LevelsOf(by_text ? *column : groups, prepared), folds)
            : folds;
    TokenColumn learned = LearnTokens(table, *column, {}, left, own_folds, job, prepared);
    if (by_text) learned.encoding->KeepScores(*column, prepared.rows.index, learned.features);
    if (std::ranges::count(prepared.rows.identifiers, column) > 0 &&
        !AddsSomething(learned, set, fixed, left)) {
      summary.note = "every value is different, and its words say nothing of the target";
      continue;
    }
    GPSERVE_RETURN_IF_ERROR(AddTokens(table, column->name, std::move(learned), job, prepared));
    if (alone) {
      DescribeText(*column, prepared);
    } else {
      summary.note += ", also by its words";
    }
  }
  return absl::OkStatus();
}

absl::Status AddPairs(const Table& table, const std::vector<int>& folds, Job& job,
                      Prepared& prepared) {
  const TrainingSet& set = prepared.set;
  const FitOptions& options = prepared.summary.options;
  std::vector<std::string> names = prepared.columns_with_effects;
  std::erase_if(names, [&](const std::string& name) {
    return options.NamesGroups(name) ||
           std::ranges::count(prepared.rows.texts, name, &Column::name) > 0;
  });
  if (names.size() < 2 || set.rows() < kFewestRowsForPairs || options.task == Task::kRegress)
    return absl::OkStatus();
  std::ranges::stable_sort(names, std::greater(), [&](const std::string& name) {
    return prepared.SummaryOf(name).categories;
  });
  names.resize(std::min(names.size(), kMostPairedColumns));

  const Matrix responses = Unexplained(set, {}, prepared.classes());
  const std::vector<Index> useful = Screen(set, responses).features;
  const Matrix left = Residuals(set, responses, useful);
  std::vector<std::optional<TokenColumn>> learned(names.size());
  job.For(std::ssize(names), [&](Index k) {
    std::vector<std::string> partners = names;
    partners.erase(partners.begin() + k);
    TokenColumn own = LearnTokens(table, **table.Find(names[static_cast<size_t>(k)]),
                                  std::move(partners), responses, folds, job, prepared);
    if (AddsSomething(own, set, useful, left)) learned[static_cast<size_t>(k)] = std::move(own);
  });
  for (size_t k = 0; k < names.size(); ++k) {
    if (!learned[k]) continue;
    prepared.SummaryOf(names[k]).note += ", also in pairs with other such columns";
    GPSERVE_RETURN_IF_ERROR(AddTokens(table, names[k], *std::move(learned[k]), job, prepared));
  }
  return absl::OkStatus();
}

}  // namespace gpserve
