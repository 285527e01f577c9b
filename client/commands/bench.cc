#include "client/commands/bench.h"

#include <cmath>
#include <memory>
#include <utility>

#include "client/bench/http_connection.h"
#include "client/bench/json_rows.h"
#include "client/commands/inquiry.h"
#include "nlohmann/json.hpp"

namespace gpserve::client {
namespace {

// The file's first rows are enough to keep a server from answering out of the processor's cache.
constexpr size_t kDistinctRows = 10'000;

// Each connection goes round the same requests, which have `rows` rows each.
template <typename Link, typename Request, typename Send>
Dialer Cycle(std::vector<Request> requests, size_t rows, Send send) {
  const auto shared = std::make_shared<const std::vector<Request>>(std::move(requests));
  return [=](const Endpoint& endpoint) {
    return [=, link = std::make_shared<Link>(endpoint)](size_t index) {
      send(*link, (*shared)[index % shared->size()]);
      return rows;
    };
  };
}

Dialer OverHttp(std::vector<HttpRequest> requests, size_t rows) {
  return Cycle<HttpConnection>(std::move(requests), rows, std::mem_fn(&HttpConnection::Send));
}

template <typename Request>
HttpRequest AsHttp(Request request) {
  v1::Table rows;
  rows.mutable_columns()->Swap(request.mutable_table()->mutable_columns());
  rows.set_row_count(request.table().row_count());
  if (!request.table().has_notation()) request.clear_table();
  const std::string type(Request::descriptor()->name());
  return {"/v1/" + type.substr(0, type.rfind("Request")), WithJsonRows(request, rows)};
}

// The requests that `predict` or `density` would send, made ahead of the run.
template <typename Request>
Dialer Prepare(Inquiry& inquiry, const Request& asked, const std::string& model,
               const BenchOptions& options) {
  const size_t rows = options.batch;
  BatchReader batches = inquiry.Batches(!inquiry.is_classifier() && inquiry.has_target());
  std::vector<Request> requests;
  while (requests.size() * rows < kDistinctRows) {
    std::optional<Batch> batch = batches.Next(rows, BatchReader::kLargestMessageBytes);
    if (!batch) break;
    RepeatRows(batch->table, rows);  // so that a short last batch is full too
    requests.push_back(inquiry.Request(asked, *batch));
    requests.back().set_model(model);  // not pinned, so that a swap under load is exercised
  }
  if (options.http.empty()) {
    return Cycle<Connection>(std::move(requests), rows,
                             [](Connection& link, const Request& request) { link.Call(request); });
  }
  std::vector<HttpRequest> as_http;
  as_http.reserve(requests.size());
  for (Request& request : requests) as_http.push_back(AsHttp(std::move(request)));
  return OverHttp(std::move(as_http), rows);
}

Dialer ChooseRequests(const Common& common, const Question& question, const BenchOptions& options) {
  if (options.health && !options.http.empty()) return OverHttp({{"/v2/health/live"}}, 1);
  if (options.health) {
    return [](const Endpoint& endpoint) {
      return [link = std::make_shared<Connection>(endpoint)](size_t /*index*/) {
        link->CheckHealth();
        return 1;
      };
    };
  }
  if (question.model.empty()) throw Failure("name a model and a file, or pass --rpc health");
  Inquiry inquiry(common.endpoint, question);
  if (inquiry.is_classifier()) {
    return Prepare(inquiry, v1::PredictProbaRequest(), question.model, options);
  }
  v1::ConditionalDensityRequest asked;
  AskForDefaults(asked);
  return Prepare(inquiry, asked, question.model, options);
}

}  // namespace

void Bench(const Common& common, const Question& question, const BenchOptions& options) {
  Endpoint loaded = common.endpoint;
  if (!options.http.empty()) loaded.address = options.http;
  const Measurement measured =
      Measure(loaded, options.load, ChooseRequests(common, question, options));
  const Histogram& latencies = measured.latencies;
  const auto latency = [&](double level) {
    return std::round(10 * latencies.Quantile(level)) / 10;
  };
  size_t errors = 0;
  for (const auto& [code, count] : measured.errors) errors += count;

  if (common.json()) {
    const nlohmann::ordered_json report = {
        {"requests", latencies.count()},
        {"errors", errors},
        {"errors_by_code", measured.errors},
        {"seconds", measured.seconds},
        {"requests_per_second", latencies.count() / measured.seconds},
        {"rows_per_second", measured.rows / measured.seconds},
        {"p50_us", latency(0.5)},
        {"p90_us", latency(0.9)},
        {"p99_us", latency(0.99)},
        {"max_us", latency(1)}};
    Print(report.dump(2) + '\n');
  } else {
    Print(
        fmt::format("{} in {:.1f} s: {:.0f} requests/s, {:.0f} rows/s, {}\n"
                    "p50 {:.0f} us, p90 {:.0f} us, p99 {:.0f} us, max {:.0f} us\n{}",
                    Counted(latencies.count(), "request"), measured.seconds,
                    latencies.count() / measured.seconds, measured.rows / measured.seconds,
                    Counted(errors, "error"), latency(0.5), latency(0.9), latency(0.99), latency(1),
                    latencies.Bars()));
    for (const auto& [code, count] : measured.errors) Print(fmt::format("{}: {}\n", code, count));
  }

  if (errors > 0) throw Failure("{} failed", Counted(errors, "request"));
  if (options.max_p99_us && latency(0.99) > *options.max_p99_us) {
    throw Failure("p99 is {} us, over the limit of {} us", latency(0.99), *options.max_p99_us);
  }
}

}  // namespace gpserve::client
