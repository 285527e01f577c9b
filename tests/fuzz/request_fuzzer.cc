// Sends bytes to the real handlers. An input is a method's name and then its messages, each after a
// separator. $FUZZ_STORE is a scratch store; seeds.py fills it and writes the first inputs.

#include <cstdint>
#include <cstdlib>
#include <span>
#include <string>
#include <vector>

#include "absl/strings/str_split.h"
#include "server/base/decode.h"
#include "server/rpc/service.h"

namespace gpserve::server {
namespace {

constexpr size_t kMebibyte = 1 << 20;

class ScriptedCall final : public Call {
 public:
  ScriptedCall(Budget& budget, std::span<const std::string> messages)
      : Call(budget), messages_(messages) {}

  absl::StatusOr<bool> Read(google::protobuf::Message& request) override {
    if (messages_.empty()) return false;
    GPSERVE_RETURN_IF_ERROR(Decode(messages_.front(), memory(), request));
    messages_ = messages_.subspan(1);
    return true;
  }

  absl::Status Write(const google::protobuf::Message& reply) override {
    if (std::string bytes; !reply.SerializeToString(&bytes)) std::abort();
    return absl::OkStatus();
  }

  // Soon, because a long fit tries fewer inputs than it keeps from being tried.
  bool Abandoned() const override { return ++polls_ > 8; }

 private:
  std::span<const std::string> messages_;
  mutable int polls_ = 0;
};

struct Server {
  Store store{std::getenv("FUZZ_STORE")};
  Registry registry{store, {.count = 32, .bytes = 64 * kMebibyte}};
  FitQueue fits{{.memory_bytes = 256 * kMebibyte}};
  Service service{registry, fits, {.query_bytes = kMebibyte, .upload_bytes = 4 * kMebibyte}};
  std::vector<Route> routes = service.Routes();
};

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const Server server;
  const std::vector<std::string> parts =
      absl::StrSplit(std::string(reinterpret_cast<const char*>(data), size), "<NEXT>");
  for (const Route& route : server.routes) {
    if (route.method != parts.front()) continue;
    ScriptedCall call(route.lane.memory, std::span(parts).subspan(1));
    route.handle(call).IgnoreError();
    return 0;
  }
  return -1;  // Keeps it out of the corpus.
}

}  // namespace gpserve::server
