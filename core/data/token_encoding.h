#pragma once

#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "core/data/column_encoding.h"
#include "core/text/tokens.h"

namespace gpserve {

// The tokens of a column's rows. Without partners they are those of its text. With partners they
// are its category, and that paired with each of theirs.
class Tokenizer {
 public:
  // It borrows the columns. A partner that the table lacks makes no pairs.
  Tokenizer(const Column& column, const std::vector<std::string>& partners, const Table& table);

  Tokens Of(size_t row) const;

 private:
  const Column& column_;
  Columns partners_;
};

// The commonest tokens of the training rows.
class Vocabulary {
 public:
  Vocabulary(const std::vector<Tokens>& rows, size_t most_tokens);
  explicit Vocabulary(RecordReader saved);
  Record Save() const { return RecordOf("hashes", hashes_, "counts", counts_, "rows", rows_); }

  Index size() const { return std::ssize(counts_); }

  float count(int32_t token) const { return token < 0 ? 0 : counts_[static_cast<size_t>(token)]; }

  struct Entry {
    int32_t token;
    float value;
  };
  struct Row {
    std::vector<Entry> entries;  // tf-idf, of unit length but for the tokens that are not known
    float familiarity = 0;       // how common its tokens are in the other rows
    int32_t whole = -1;          // the token of the whole cell, if that is known
  };
  Row Describe(const Tokens& tokens, bool in_training) const;

 private:
  void BuildIndex();

  std::vector<double> hashes_;
  std::vector<float> counts_;  // of the rows that have each
  double rows_;
  absl::flat_hash_map<double, Entry> index_;  // with each one's idf
};

// The feature of a text that so many of the rows behind its score have. Such a score remembers
// their targets, and can be trusted far more than that of a new text.
inline float Recurrence(float rows) { return 2 * rows / (1 + rows); }

// The features are the scores of a linear model of the tokens, then the recurrence if training saw
// any, and last the tokens' familiarity. A row that is far less familiar than any in training is
// taken as an unknown value.
class TokenEncoding final : public ColumnEncoding {
 public:
  // `weights` has a row for each token, and `features` has those of the training rows.
  TokenEncoding(std::vector<std::string> partners, Vocabulary vocabulary, FloatMatrix weights,
                const FloatMatrix& features);
  explicit TokenEncoding(RecordReader saved);

  // From now on, the texts of the first of these rows get the scores that their features have.
  void KeepScores(const Column& column, const RowIndices& rows, const FloatMatrix& features);

  size_t width() const override {
    return static_cast<size_t>(weights_.cols()) + (most_recurrence_ > 0 ? 2 : 1);
  }
  absl::StatusOr<Numbers> Read(const Column& column, uint64_t first_row) const override {
    return ReadAmong(column, Table(), first_row);
  }
  absl::StatusOr<Numbers> ReadAmong(const Column& column, const Table& table,
                                    uint64_t first_row) const override;
  double Write(std::span<const double> cell, double doubt,
               std::span<float> features) const override;
  Record Save() const override;

 private:
  std::vector<std::string> partners_;
  Vocabulary vocabulary_;
  FloatMatrix weights_;
  double most_recurrence_;
  // Between these familiarities, a row goes from usual to unlike any in training.
  double familiar_;
  double strange_;
  // The texts that keep their held-out scores, by their sorted keys. The weights have seen their
  // targets.
  std::vector<double> kept_keys_;
  FloatMatrix kept_scores_;
};

}  // namespace gpserve
