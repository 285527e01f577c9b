#include "server/base/decode.h"

#include <climits>
#include <cstdint>
#include <string>

#include "absl/strings/str_format.h"
#include "core/data/errors.h"
#include "google/protobuf/descriptor.h"
#include "google/protobuf/io/coded_stream.h"

namespace gpserve::server {
namespace {

using google::protobuf::Descriptor;
using google::protobuf::FieldDescriptor;

enum WireType : uint8_t { kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5 };

// Memory beyond the content, for both copies.
constexpr size_t kBytesPerField = 80;
constexpr size_t kBytesPerMessage = 320;
constexpr int kDeepestNesting = 64;

absl::Status Malformed(const Descriptor& type) {
  return absl::InvalidArgumentError(absl::StrFormat(
      "the bytes are not a valid %s; its text must be UTF-8", std::string(type.full_name())));
}

absl::Status CheckEnumerator(const FieldDescriptor* field, int number) {
  if (field == nullptr || field->enum_type() == nullptr ||
      field->enum_type()->FindValueByNumber(number) != nullptr) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(absl::StrFormat(
      "%d is not a value of %s that this server knows", number, std::string(field->full_name())));
}

// Walks the fields without allocating, and adds up their overhead.
absl::Status Survey(std::string_view bytes, const Descriptor& type, int depth, size_t& overhead) {
  if (depth > kDeepestNesting) return Malformed(type);
  google::protobuf::io::CodedInputStream in(reinterpret_cast<const uint8_t*>(bytes.data()),
                                            static_cast<int>(bytes.size()));
  while (const uint32_t tag = in.ReadTag()) {
    const FieldDescriptor* field = type.FindFieldByNumber(static_cast<int>(tag >> 3U));
    const uint32_t wire_type = tag & 7U;
    overhead += kBytesPerField;
    if (uint64_t value = 0; wire_type == kVarint && in.ReadVarint64(&value)) {
      GPSERVE_RETURN_IF_ERROR(CheckEnumerator(field, static_cast<int>(value)));
    } else if (int size = 0;
               wire_type == kDelimited && in.ReadVarintSizeAsInt(&size) && in.Skip(size)) {
      if (field == nullptr || field->message_type() == nullptr) continue;
      overhead += kBytesPerMessage;
      GPSERVE_RETURN_IF_ERROR(Survey(bytes.substr(in.CurrentPosition() - size, size),
                                     *field->message_type(), depth + 1, overhead));
    } else if ((wire_type != kFixed64 && wire_type != kFixed32) ||
               !in.Skip(wire_type == kFixed64 ? 8 : 4)) {
      return Malformed(type);
    }
  }
  return in.ConsumedEntireMessage() ? absl::OkStatus() : Malformed(type);
}

}  // namespace

absl::Status Decode(std::string_view bytes, Lease& memory, google::protobuf::Message& message) {
  GPSERVE_RETURN_IF_ERROR(CheckLimit("bytes in a message", bytes.size(), INT_MAX));
  const Descriptor& type = *message.GetDescriptor();
  size_t overhead = 0;
  GPSERVE_RETURN_IF_ERROR(Survey(bytes, type, 0, overhead));
  GPSERVE_RETURN_IF_ERROR(memory.Grow(2 * bytes.size() + overhead));
  if (!message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) return Malformed(type);
  return absl::OkStatus();
}

}  // namespace gpserve::server
