#include "server/watch/late_labels.h"

#include <algorithm>

namespace gpserve::server {
namespace {

constexpr size_t kMonitoredVersions = 64;
constexpr size_t kRecentRows = 1000;

}  // namespace

LateLabels::Finding LateLabels::Record(const VersionId& id, double claimed_loss,
                                       const Evaluation& evaluation) {
  const std::scoped_lock lock(mutex_);
  const auto known =
      std::ranges::find(windows_, id, [](const Window& window) { return window.finding.id; });
  known == windows_.end() ? windows_.push_front({{id}})
                          : windows_.splice(windows_.begin(), windows_, known);
  if (windows_.size() > kMonitoredVersions) windows_.pop_back();

  auto& [finding, batches] = windows_.front();
  const Scores& scores = evaluation.scores;
  batches.push_back({std::max<size_t>(evaluation.rows, 1), scores.log_loss, scores.coverage});
  size_t rows = finding.rows + batches.back().rows;
  for (; rows - batches.front().rows >= kRecentRows; batches.pop_front())
    rows -= batches.front().rows;

  finding = {id, claimed_loss, std::chrono::system_clock::now(), rows};
  for (const Coverage& each : scores.coverage) finding.coverage.push_back({each.level});
  for (const Batch& batch : batches) {
    const double share = static_cast<double>(batch.rows) / static_cast<double>(rows);
    finding.log_loss += share * batch.log_loss;
    for (size_t k = 0; k < std::min(batch.coverage.size(), finding.coverage.size()); ++k)
      finding.coverage[k].observed += share * batch.coverage[k].observed;
  }
  return finding;
}

void LateLabels::Forget(const std::string& name, const std::set<uint32_t>& versions) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(windows_, [&](const Window& window) {
    return window.finding.id.name == name && versions.contains(window.finding.id.version);
  });
}

std::vector<LateLabels::Finding> LateLabels::Survey() const {
  const std::scoped_lock lock(mutex_);
  std::vector<Finding> findings;
  findings.reserve(windows_.size());
  for (const Window& window : windows_) findings.push_back(window.finding);
  return findings;
}

}  // namespace gpserve::server
