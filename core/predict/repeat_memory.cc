#include "core/predict/repeat_memory.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "absl/container/flat_hash_map.h"

namespace gpserve {

RepeatMemory::RepeatMemory(RecordReader saved)
    : keys_(saved.Array("keys")),
      targets_(saved.Array("targets", keys_.size())),
      counts_(saved.Array("counts", keys_.size())),
      prior_weight_(saved.Positive("prior_weight")) {
  RecordReader::Require(std::ranges::is_sorted(keys_), "keys");
  RecordReader::Require(
      std::ranges::all_of(counts_, [](double count) { return count > 0 && count < 1e12; }),
      "counts");
}

Record RepeatMemory::Save() const {
  return RecordOf("keys", keys_, "targets", targets_, "counts", counts_, "prior_weight",
                  prior_weight_);
}

RepeatMemory RepeatMemory::Fit(const Rows& rows, const Vector& probabilities, double least_nats,
                               Vector& gains) {
  absl::flat_hash_map<double, double> of_key;
  absl::flat_hash_map<std::pair<double, double>, double> of_target;
  for (Index i = 0; i < rows.keys.size(); ++i) {
    of_key[rows.keys[i]] += rows.observations[i];
    of_target[{rows.keys[i], rows.targets[i]}] += rows.observations[i];
  }
  // What the urn holds when one observation of a row is taken out.
  std::vector<Index> repeated;
  std::vector<double> others;
  std::vector<double> agreeing;
  for (Index i = 0; i < probabilities.size(); ++i) {
    if (of_key[rows.keys[i]] <= 1) continue;
    repeated.push_back(i);
    others.push_back(of_key[rows.keys[i]] - 1);
    agreeing.push_back(std::max(of_target[{rows.keys[i], rows.targets[i]}] - 1, 0.0));
  }
  const Eigen::ArrayXd surprises =
      ToVector(agreeing).array() / probabilities(repeated).array().max(1e-9);
  RepeatMemory memory;
  gains.setZero(probabilities.size());
  bool gained = false;
  for (int doublings = -4; doublings <= 8; ++doublings) {
    const double weight = std::ldexp(1, doublings);
    const Vector own = ((weight + surprises) / (weight + ToVector(others).array())).log();
    const double nats = own.dot(Vector(rows.observations(repeated)));
    if (nats <= least_nats) continue;
    least_nats = nats;
    gains(repeated) = own;
    memory.prior_weight_ = weight;
    gained = true;
  }
  if (!gained) return {};
  for (const auto& [entry, count] : std::map(of_target.begin(), of_target.end())) {
    memory.keys_.push_back(entry.first);
    memory.targets_.push_back(entry.second);
    memory.counts_.push_back(count);
  }
  return memory;
}

RepeatMemory::Recall RepeatMemory::Of(double key) const {
  Recall recall;
  double total = prior_weight_;
  for (const double& found : std::ranges::equal_range(keys_, key)) {
    const auto place = static_cast<size_t>(&found - keys_.data());
    recall.targets.push_back({targets_[place], counts_[place]});
    total += counts_[place];
  }
  recall.share_of_model = prior_weight_ / total;
  for (WeightedValue& target : recall.targets) target.weight /= total;
  return recall;
}

}  // namespace gpserve
