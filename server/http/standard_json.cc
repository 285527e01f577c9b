#include "server/http/standard_json.h"

#include <memory>

#include "google/protobuf/io/zero_copy_stream_impl_lite.h"
#include "google/protobuf/util/json_util.h"
#include "google/protobuf/util/type_resolver.h"
#include "google/protobuf/util/type_resolver_util.h"
#include "server/base/decode.h"

namespace gpserve::server {
namespace {

namespace io = google::protobuf::io;
namespace util = google::protobuf::util;
using google::protobuf::Message;

constexpr const char* kTypePrefix = "type.googleapis.com";

util::TypeResolver* Resolver() {
  static const std::unique_ptr<util::TypeResolver> resolver(util::NewTypeResolverForDescriptorPool(
      kTypePrefix, google::protobuf::DescriptorPool::generated_pool()));
  return resolver.get();
}

// The library's input and output. Once the call is to stop, the input ends. The output never
// fails, because the library does not expect it to.
class Conversion final : public io::CopyingInputStream, public io::CopyingOutputStream {
 public:
  Conversion(std::string_view input, Call& call) : input_(input), call_(call) {}

  template <typename Convert>
  absl::StatusOr<std::string> Run(const Message& message, const Convert& convert) {
    const std::string type =
        kTypePrefix + ("/" + std::string(message.GetDescriptor()->full_name()));
    io::CopyingInputStreamAdaptor in(this);
    io::CopyingOutputStreamAdaptor out(this);
    const auto converted = convert(type, &in, &out);
    if (!out.Flush()) return absl::InternalError("cannot convert the JSON");
    GPSERVE_RETURN_IF_ERROR(stopped_);
    if (!converted.ok()) return absl::InvalidArgumentError(std::string(converted.message()));
    return std::move(output_);
  }

  int Read(void* buffer, int size) override {
    if (call_.Abandoned()) stopped_.Update(absl::CancelledError());
    if (!stopped_.ok()) return 0;
    const size_t copied = input_.copy(static_cast<char*>(buffer), size);
    input_.remove_prefix(copied);
    return static_cast<int>(copied);
  }

  bool Write(const void* buffer, int size) override {
    stopped_.Update(call_.memory().Grow(2 * static_cast<size_t>(size)));
    if (stopped_.ok()) output_.append(static_cast<const char*>(buffer), size);
    return true;
  }

 private:
  std::string_view input_;
  Call& call_;
  std::string output_;
  absl::Status stopped_;
};

}  // namespace

absl::Status FromStandardJson(std::string_view text, Call& call, Message& message) {
  const auto convert = [](const std::string& type, auto* in, auto* out) {
    return util::JsonToBinaryStream(Resolver(), type, in, out);
  };
  const absl::StatusOr<std::string> bytes = Conversion(text, call).Run(message, convert);
  if (absl::IsInvalidArgument(bytes.status())) {
    return absl::InvalidArgumentError(
        "the body is not a " + std::string(message.GetDescriptor()->name()) +
        ", which /openapi.json describes: " + std::string(bytes.status().message()));
  }
  GPSERVE_RETURN_IF_ERROR(bytes.status());
  return Decode(*bytes, call.memory(), message);
}

absl::StatusOr<std::string> ToStandardJson(const Message& message, Call& call) {
  GPSERVE_RETURN_IF_ERROR(call.memory().Grow(message.ByteSizeLong()));
  const std::string bytes = message.SerializeAsString();
  return Conversion(bytes, call).Run(message, [](const std::string& type, auto* in, auto* out) {
    return util::BinaryToJsonStream(Resolver(), type, in, out);
  });
}

}  // namespace gpserve::server
