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
      prior_weights_{saved.Positive("prior_if_unanimous"), saved.Positive("prior_if_divided")} {
  RecordReader::Require(std::ranges::is_sorted(keys_), "keys");
  RecordReader::Require(
      std::ranges::all_of(counts_, [](double count) { return count > 0 && count < 1e12; }),
      "counts");
}

Record RepeatMemory::Save() const {
  return RecordOf("keys", keys_, "targets", targets_, "counts", counts_, "prior_if_unanimous",
                  prior_weights_[0], "prior_if_divided", prior_weights_[1]);
}

RepeatMemory RepeatMemory::Fit(const Rows& rows, const Vector& probabilities, double least_nats,
                               Vector& gains) {
  struct Urn {
    double observations = 0;
    int targets = 0;  // distinct ones
  };
  absl::flat_hash_map<double, Urn> of_key;
  absl::flat_hash_map<std::pair<double, double>, double> of_target;
  for (Index i = 0; i < rows.keys.size(); ++i) {
    const auto [entry, is_new] = of_target.try_emplace({rows.keys[i], rows.targets[i]});
    entry->second += rows.observations[i];
    of_key[rows.keys[i]].observations += rows.observations[i];
    of_key[rows.keys[i]].targets += is_new ? 1 : 0;
  }
  // What the urn holds when one observation of a row is taken out.
  std::array<std::vector<Index>, 2> repeated;
  Eigen::ArrayXd others(probabilities.size());
  Eigen::ArrayXd surprises(probabilities.size());
  for (Index i = 0; i < probabilities.size(); ++i) {
    const Urn urn = of_key[rows.keys[i]];
    const double agreeing = std::max(of_target[{rows.keys[i], rows.targets[i]}] - 1, 0.0);
    others[i] = urn.observations - 1;
    surprises[i] = agreeing / std::max(probabilities[i], 1e-9);
    if (others[i] > 1e-9)
      repeated[urn.targets - (agreeing > 1e-9 ? 0 : 1) > 1 ? 1 : 0].push_back(i);
  }

  RepeatMemory memory;
  gains.setZero(probabilities.size());
  for (size_t divided = 0; const std::vector<Index>& some : repeated) {
    double best = least_nats / 2;
    for (int doublings = -4; doublings <= 8; ++doublings) {
      const double weight = std::ldexp(1, doublings);
      const Vector own = ((weight + surprises(some)) / (weight + others(some))).log();
      const double nats = own.dot(Vector(rows.observations(some)));
      if (nats <= best) continue;
      best = nats;
      gains(some) = own;
      memory.prior_weights_[divided] = weight;
    }
    ++divided;
  }
  if (gains.dot(rows.observations.head(gains.size())) <= least_nats) {
    gains.setZero();
    return {};
  }
  for (const auto& [entry, count] : std::map(of_target.begin(), of_target.end())) {
    memory.keys_.push_back(entry.first);
    memory.targets_.push_back(entry.second);
    memory.counts_.push_back(count);
  }
  return memory;
}

RepeatMemory::Recall RepeatMemory::Of(double key) const {
  Recall recall;
  double total = 0;
  for (const double& found : std::ranges::equal_range(keys_, key)) {
    const auto place = static_cast<size_t>(&found - keys_.data());
    recall.targets.push_back({targets_[place], counts_[place]});
    total += counts_[place];
  }
  const double prior = prior_weights_[recall.targets.size() > 1 ? 1 : 0];
  if (prior == kIgnored) return {};
  total += prior;
  recall.share_of_model = prior / total;
  for (WeightedValue& target : recall.targets) target.weight /= total;
  return recall;
}

}  // namespace gpserve
