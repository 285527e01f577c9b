#pragma once

#include <cstddef>
#include <map>
#include <optional>

namespace gpserve {

// Of each mistake about the positive class.
struct Costs {
  double miss = 0;
  double alarm = 0;
};

// How well scores put the rows of one class above the others.
class Ranking {
 public:
  // It is exact up to so many distinct scores. Beyond that it rounds them, to stay within as many.
  explicit Ranking(size_t most) : most_(most) {}

  void Add(double log_odds, bool positive, double count);

  size_t size() const { return ties_.size(); }

  struct Areas {
    double auc = 0;
    double average_precision = 0;
  };
  // It needs rows of both kinds.
  std::optional<Areas> Result() const;

  struct Decision {
    double threshold = 1;  // of the probability
    double cost = 0;       // of all the rows
  };
  // The threshold whose cost is least.
  Decision Cheapest(Costs costs) const;

 private:
  struct Tie {
    double positives = 0;
    double negatives = 0;
  };
  double Rounded(double score) const;

  size_t most_;
  double step_ = 0;
  std::map<double, Tie, std::greater<>> ties_;
};

}  // namespace gpserve
