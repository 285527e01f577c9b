#include "core/data/token_encoding.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "core/api/supervisor.h"
#include "core/data/record_matrix.h"
#include "core/text/spelling.h"

namespace gpserve {
namespace {

constexpr size_t kMostScores = 64;
constexpr double kStrangestTokens = 4;

// A record keeps this many bits of it exactly.
double KeyOfToken(uint64_t token) { return static_cast<double>(token >> 11U); }

std::string TextOfCell(const Column& column, size_t row) {
  if (column.is_text() && !column.text[row].empty())
    return column.verbatim || !SpellsMissing(column.text[row]) ? column.text[row] : "";
  return column.numbers.empty() || std::isnan(column.numbers[row])
             ? ""
             : FormatNumber(column.numbers[row]);
}

double KeyOfText(const Column& column, size_t row) {
  return KeyOfToken(HashOfCell(TextOfCell(column, row)));
}

float InverseFrequency(double count, double rows) {
  return static_cast<float>(1 + std::log((1 + rows) / (1 + count)));
}

}  // namespace

Tokenizer::Tokenizer(const Column& column, const std::vector<std::string>& partners,
                     const Table& table)
    : column_(column) {
  for (const std::string& name : partners) {
    const auto found = std::ranges::find(table.columns(), name, &Column::name);
    partners_.push_back(found == table.columns().end() ? nullptr : &*found);
  }
}

Tokens Tokenizer::Of(size_t row) const {
  if (partners_.empty()) return TokensOfText(TextOfCell(column_, row));
  Tokens tokens = {HashOfCell(TextOfCell(column_, row))};
  for (uint64_t place = 1; const Column* partner : partners_) {
    const uint64_t pair = Random::Mix(tokens.front() + place++);
    if (partner != nullptr)
      tokens.push_back(Random::Mix(pair + HashOfCell(TextOfCell(*partner, row))));
  }
  return tokens;
}

Vocabulary::Vocabulary(const std::vector<Tokens>& rows, size_t most_tokens)
    : rows_(static_cast<double>(rows.size())) {
  absl::flat_hash_map<double, float> counts;
  for (const Tokens& tokens : rows) {
    for (const uint64_t token : tokens) ++counts[KeyOfToken(token)];
  }
  std::vector<std::pair<float, double>> ranked;
  ranked.reserve(counts.size());
  for (const auto& [hash, count] : counts) ranked.emplace_back(count, hash);
  std::ranges::sort(ranked, std::greater());
  ranked.resize(std::min(ranked.size(), most_tokens));
  for (const auto& [count, hash] : ranked) {
    counts_.push_back(count);
    hashes_.push_back(hash);
  }
  BuildIndex();
}

Vocabulary::Vocabulary(RecordReader saved)
    : hashes_(saved.Array("hashes")),
      counts_(saved.Array<float>("counts", hashes_.size())),
      rows_(saved.Positive("rows")) {
  RecordReader::Require(
      std::ranges::all_of(counts_, [&](float count) { return count >= 1 && count <= rows_; }),
      "counts");
  BuildIndex();
}

void Vocabulary::BuildIndex() {
  index_.reserve(hashes_.size());
  for (size_t k = 0; k < hashes_.size(); ++k)
    index_[hashes_[k]] = {static_cast<int32_t>(k), InverseFrequency(counts_[k], rows_)};
}

Vocabulary::Row Vocabulary::Describe(const Tokens& tokens, bool in_training) const {
  const float rarest = InverseFrequency(1, rows_);
  Row row;
  row.entries.reserve(tokens.size());
  float squares = 0;
  for (const uint64_t token : tokens) {
    const auto found = index_.find(KeyOfToken(token));
    const float idf = found == index_.end() ? rarest : found->second.value;
    squares += idf * idf;
    if (found == index_.end()) continue;
    if (token == tokens.front()) row.whole = found->second.token;
    row.entries.push_back(found->second);
    row.familiarity +=
        std::log(counts_[static_cast<size_t>(found->second.token)] + (in_training ? 0.0F : 1.0F));
  }
  for (Entry& entry : row.entries) entry.value /= std::sqrt(squares);
  row.familiarity /= static_cast<float>(tokens.size());
  return row;
}

TokenEncoding::TokenEncoding(std::vector<std::string> partners, Vocabulary vocabulary,
                             FloatMatrix weights, const FloatMatrix& features)
    : partners_(std::move(partners)),
      vocabulary_(std::move(vocabulary)),
      weights_(std::move(weights)),
      most_recurrence_(
          features.cols() > weights_.cols() + 1 ? features.col(weights_.cols()).maxCoeff() : 0) {
  Vector familiarities = features.rightCols(1).cast<double>();
  // A few stray rows cannot teach a model what to make of their like.
  const Index few = std::min<Index>(10, familiarities.size() / 100);
  std::ranges::sort(familiarities);
  familiar_ = familiarities[few];
  strange_ = familiar_ - ((familiarities[familiarities.size() / 2] - familiar_) / 2) - 1e-3;
}

TokenEncoding::TokenEncoding(RecordReader saved)
    : partners_(saved.Texts("partners")),
      vocabulary_(saved.Child("vocabulary")),
      weights_(ReadMatrix<float>(saved, "weights",
                                 static_cast<Index>(saved.Count("scores", kMostScores)))),
      most_recurrence_(saved.Number("most_recurrence")),
      familiar_(saved.Number("familiar")),
      strange_(saved.Number("strange")),
      kept_keys_(saved.Array("kept_keys")),
      kept_scores_(ReadMatrix<float>(saved, "kept_scores", weights_.cols())) {
  RecordReader::Require(strange_ < familiar_, "strange");
  RecordReader::Require(weights_.size() > 0 && weights_.rows() == vocabulary_.size(), "weights");
  for (const FloatMatrix* each : {&weights_, &kept_scores_})
    RecordReader::Require((each->array().abs() < 1e20F).all(), "scores");  // so sums are finite
  RecordReader::Require(
      std::ranges::is_sorted(kept_keys_) && kept_scores_.rows() == std::ssize(kept_keys_),
      "kept_keys");
}

void TokenEncoding::KeepScores(const Column& column, const RowIndices& rows,
                               const FloatMatrix& features) {
  std::map<double, Index> row_of_key;
  for (Index i = 0; i < features.rows(); ++i)
    row_of_key.emplace(KeyOfText(column, rows[static_cast<size_t>(i)]), i);
  kept_scores_.resize(std::ssize(row_of_key), weights_.cols());
  for (const auto& [key, row] : row_of_key) {
    kept_scores_.row(std::ssize(kept_keys_)) = features.row(row).head(weights_.cols());
    kept_keys_.push_back(key);
  }
}

Record TokenEncoding::Save() const {
  return RecordOf("partners", partners_, "vocabulary", vocabulary_, "scores", weights_.cols(),
                  "weights", weights_, "most_recurrence", most_recurrence_, "familiar", familiar_,
                  "strange", strange_, "kept_keys", kept_keys_, "kept_scores", kept_scores_);
}

absl::StatusOr<Numbers> TokenEncoding::ReadAmong(const Column& column, const Table& table,
                                                 uint64_t /*first_row*/) const {
  const Tokenizer tokenizer(column, partners_, table);
  std::vector<double> features(column.size() * width());
  Eigen::RowVectorXf scores(weights_.cols());
  for (size_t i = 0; i < column.size(); ++i) {
    if (i % 4096 == 0) Supervisor::Checkpoint();
    const Vocabulary::Row row = vocabulary_.Describe(tokenizer.Of(i), /*in_training=*/false);
    scores.setZero();
    for (const auto [token, value] : row.entries) scores += value * weights_.row(token);
    if (!kept_keys_.empty()) {
      const auto kept = std::ranges::equal_range(kept_keys_, KeyOfText(column, i));
      if (!kept.empty()) scores = kept_scores_.row(kept.begin() - kept_keys_.begin());
    }
    double* next = std::ranges::copy(scores, &features[i * width()]).out;
    if (most_recurrence_ > 0)
      *next++ = std::min<double>(Recurrence(vocabulary_.count(row.whole)), most_recurrence_);
    *next = row.familiarity;
  }
  return Numbers(std::move(features), width());
}

double TokenEncoding::Write(std::span<const double> cell, double doubt,
                            std::span<float> features) const {
  const double usual = std::clamp((cell.back() - strange_) / (familiar_ - strange_), 0.0, 1.0);
  // A new pair says nothing, but a text's known words still count beside a few new ones.
  const double trust =
      partners_.empty() ? std::max(usual, std::min(4 * cell.back() / (familiar_ + 1e-9) - 1, 1.0))
                        : usual;
  std::ranges::transform(cell, features.begin(), [&](double value) {
    return trust > doubt ? static_cast<float>(value) : NAN;
  });
  // Training has not shown the model what a lower familiarity means.
  if (trust > doubt) features.back() = static_cast<float>(std::max(cell.back(), familiar_));
  return kStrangestTokens * (1 - usual);
}

}  // namespace gpserve
