#include "client/cli/bench_flags.h"

#include <map>
#include <string>
#include <type_traits>

#include "client/cli/binder.h"

namespace gpserve::client {

void AddBenchFlags(CLI::App& command, BenchOptions& bench) {
  const auto add = [&](const char* flag, auto& value, double least, double most, const char* help) {
    CLI::Option* option = command.add_option(flag, value, help)->type_name("N");
    if constexpr (std::is_integral_v<std::remove_reference_t<decltype(value)>>) {
      option->transform(Decimal());
    }
    option->check(CLI::Range(least, most).description(""));
  };
  add("--seconds", bench.load.seconds, 0.01, 1e6, "How long to measure. Default: 5");
  add("--concurrency", bench.load.concurrency, 1, 1024,
      "Connections, with one call on each. Default: 4");
  add("--rate", bench.load.rate, 0.01, 1e7,
      "Requests a second in total. Default: as fast as it goes");
  add("--batch", bench.batch, 1, 1e6, "Rows in each request. Default: 1");
  command.add_option("--http", bench.http, "Send the load to this HTTP port, as rows of JSON")
      ->type_name("HOST:PORT");
  command.add_option("--rpc")
      ->description("Call the health check instead, to measure an empty call")
      ->type_name("health")
      ->check(CLI::IsMember({"health"}).description(""))
      ->each([&](const std::string& /*name*/) { bench.health = true; });
  const std::map<std::string, double> units = {{"us", 1}, {"ms", 1e3}, {"s", 1e6}};
  command.add_option("--max-p99", bench.max_p99_us, "Fail above this: 500 or 500us, 5ms, 1s")
      ->type_name("TIME")
      ->transform(CLI::AsNumberWithUnit(units).description(""));
}

}  // namespace gpserve::client
