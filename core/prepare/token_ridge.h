#pragma once

#include <vector>

#include "core/data/token_encoding.h"
#include "core/math/job.h"

namespace gpserve {

// Ridge regression of some responses on the tokens of the first rows: on all of those, and without
// each fold. Held-out rows choose the penalty.
class TokenRidge {
 public:
  TokenRidge(std::vector<Vocabulary::Row> rows, Index tokens, bool with_recurrence,
             const Matrix& responses, const Vector& weights, std::vector<int> fold_of_row);

  struct Solution {
    FloatMatrix weights;   // of each token, from all the rows
    FloatMatrix features;  // of each row, as in TokenEncoding, from the other folds
    double error = 0;      // of those
  };
  // From this share of each row.
  Solution Solve(const Vector& shares, Job& job) const;

  Index rows() const { return responses_.rows(); }

 private:
  Eigen::VectorXf Recurrences(const Eigen::VectorXf& weights) const;

  std::vector<Vocabulary::Row> rows_;
  Index tokens_;
  FloatMatrix responses_;
  Vector weights_;
  std::vector<int> fold_of_row_;
  bool recurs_;
};

}  // namespace gpserve
