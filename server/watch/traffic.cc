#include "server/watch/traffic.h"

#include <algorithm>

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
  const auto known = std::ranges::find_if(windows_, [&](const Window& window) {
    return !window.model.owner_before(model) && !model.owner_before(window.model);
  });
  known == windows_.end() ? windows_.push_front({model})
                          : windows_.splice(windows_.begin(), windows_, known);
  if (windows_.size() > kWindows) windows_.pop_back();
  Window& window = windows_.front();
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

std::vector<Traffic::Finding> Traffic::Survey() {
  std::unique_lock lock(mutex_);
  std::erase_if(windows_, [](const Window& window) { return window.model.expired(); });
  const std::list<Window> windows = windows_;
  lock.unlock();

  std::vector<Finding> findings;
  for (const Window& window : windows) {
    const ModelHandle served = window.model.lock();
    if (!served) continue;
    const auto monitor = served->model->WatchDrift(ColumnsOf(served->info));
    if (!monitor.ok()) continue;
    // These rows have been answered, so only a want of memory can fail them.
    for (const auto& batch : window.batches) (*monitor)->Add(batch->rows).IgnoreError();
    if (auto report = (*monitor)->Result(); report.ok())
      findings.push_back({served->id, *std::move(report)});
  }
  return findings;
}

}  // namespace gpserve::server
