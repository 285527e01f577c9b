#include "server/watch/traffic.h"

#include <algorithm>
#include <utility>

#include "core/data/errors.h"
#include "server/base/leasing_supervisor.h"
#include "server/rpc/requests.h"

namespace gpserve::server {
namespace {

constexpr size_t kWindows = 16;
constexpr size_t kWindowRows = 1000;
constexpr size_t kWindowBytes = 2 << 20;
// A larger batch gives only an even sample, which costs little beside its prediction.
constexpr size_t kSampledRows = 250;

size_t BytesOf(const Table& table) {
  size_t bytes = sizeof table;
  for (const Column& column : table.columns()) {
    bytes += sizeof column + column.name.size() + (column.numbers.size() * sizeof(double));
    for (const std::string& cell : column.text) bytes += sizeof(std::string) + cell.size();
  }
  return bytes;
}

Table EvenSample(const Table& table, size_t count) {
  std::vector<size_t> rows(count);
  for (size_t k = 0; size_t& row : rows) row = ((2 * k++) + 1) * table.rows() / (2 * count);
  return table.WithRows(rows);
}

}  // namespace

void Traffic::Record(const ModelHandle& model, Table rows) {
  if (!started_) return;
  if (rows.rows() > kWindowRows) rows = EvenSample(rows, kSampledRows);
  size_t bytes = BytesOf(rows);
  if (bytes > kWindowBytes) {
    rows = EvenSample(rows, rows.rows() * kWindowBytes / (2 * bytes));
    bytes = BytesOf(rows);
  }
  if (bytes > kWindowBytes || rows.rows() == 0) return;
  auto batch = std::make_shared<const Batch>(std::move(rows), bytes);

  const std::scoped_lock lock(mutex_);
  const auto known = WindowOf(model);
  known == windows_.end() ? windows_.push_front({model})
                          : windows_.splice(windows_.begin(), windows_, known);
  if (windows_.size() > kWindows) windows_.pop_back();
  Window& window = windows_.front();
  if (!window.changed) window.changed = Clock::now();
  window.rows += batch->rows.rows();
  window.bytes += bytes;
  window.batches.push_back(std::move(batch));
  while (window.bytes > kWindowBytes ||
         window.rows - window.batches.front()->rows.rows() >= kWindowRows) {
    window.rows -= window.batches.front()->rows.rows();
    window.bytes -= window.batches.front()->bytes;
    window.batches.pop_front();
  }
}

void Traffic::CompareNext(Budget& memory) {
  std::unique_lock lock(mutex_);
  const auto next = std::ranges::min_element(windows_, {}, [](const Window& window) {
    return window.changed.value_or(Clock::time_point::max());
  });
  if (next == windows_.end() || !std::exchange(next->changed, std::nullopt)) return;
  const ModelHandle served = next->model.lock();
  const auto batches = next->batches;
  lock.unlock();
  if (!served) return;

  Lease lease(memory);
  const LeasingSupervisor supervisor(lease);
  const absl::StatusOr<DriftReport> report = [&]() -> absl::StatusOr<DriftReport> {
    GPSERVE_ASSIGN_OR_RETURN(const auto monitor,
                             served->model->WatchDrift(ColumnsOf(served->info)));
    for (const auto& batch : batches) {
      // A prediction may lack what a comparison needs, and then only its own rows are left out.
      if (absl::Status added = monitor->Add(batch->rows); absl::IsResourceExhausted(added))
        return added;
    }
    return monitor->Result();
  }();

  lock.lock();
  if (const auto window = WindowOf(served); window != windows_.end() && report.ok())
    window->finding = {served->id, *report};
}

std::vector<Traffic::Finding> Traffic::Findings() {
  const std::scoped_lock lock(mutex_);
  std::erase_if(windows_, [](const Window& window) { return window.model.expired(); });
  std::vector<Finding> findings;
  for (const Window& window : windows_) {
    if (window.finding) findings.push_back(*window.finding);
  }
  return findings;
}

std::list<Traffic::Window>::iterator Traffic::WindowOf(const ModelHandle& model) {
  return std::ranges::find_if(windows_, [&](const Window& window) {
    return !window.model.owner_before(model) && !model.owner_before(window.model);
  });
}

}  // namespace gpserve::server
