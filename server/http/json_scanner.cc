#include "server/http/json_scanner.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"

namespace gpserve::server {
namespace {

constexpr int kDeepestNesting = 16;
constexpr size_t kSmallText = 1 << 10;
constexpr size_t kPartsBetweenLooks = 1 << 12;

// The library keeps all that it has read since the last string or number began. On an error it
// copies that several times, with eight bytes for each line break.
size_t BytesOfScanning(std::string_view text) {
  constexpr size_t kCopies = 8;
  size_t longest = 0;
  size_t kept = 0;
  bool in_string = false;
  bool escaped = false;
  bool in_number = false;
  for (const char c : text) {
    if (!in_string && (c == '"' || (!in_number && absl::ascii_isdigit(c)))) kept = 0;
    kept += absl::ascii_iscntrl(c) ? 8 : 1;
    longest = std::max(longest, kept);
    in_number = absl::ascii_isdigit(c) || (in_number && c != ',');
    if (c == '"' && !escaped) in_string = !in_string;
    escaped = in_string && !escaped && c == '\\';
  }
  return kCopies * longest;
}

// nlohmann's SAX interface.
class Scanner {
 public:
  Scanner(const Call& call, JsonVisitor& visitor) : call_(call), visitor_(visitor) {}

  bool null() { return Scalar(nullptr); }
  bool boolean(bool value) { return Scalar(value); }
  bool number_integer(int64_t value) { return Scalar(value); }
  bool number_unsigned(uint64_t value) { return Scalar(value); }
  bool number_float(double value, const std::string& text) {
    // A whole number too long for 64 bits is an identifier, whose every digit counts.
    return text.find_first_of(".eE") == std::string::npos ? Scalar(text) : Scalar(value);
  }
  bool string(std::string& value) { return Scalar(std::move(value)); }
  static bool binary(Json::binary_t& /*never in JSON*/) { return false; }
  bool key(std::string& key) { return Proceed(visitor_.Key(key)); }
  bool start_object(size_t /*size*/) { return Open(false); }
  bool start_array(size_t /*size*/) { return Open(true); }
  bool end_object() { return Close(); }
  bool end_array() { return Close(); }

  bool parse_error(size_t position, const std::string& /*token*/, const Json::exception&) {
    return Refuse(absl::StrFormat(
        "the body is not valid JSON in UTF-8, at byte %d; a missing number is null, not NaN",
        position));
  }

  const absl::Status& status() const { return status_; }

 private:
  static constexpr const char* kNotAnObject = "the body must be a JSON object";

  bool Scalar(Json value) {
    return depth_ == 0 ? Refuse(kNotAnObject) : Proceed(visitor_.Scalar(value));
  }

  bool Open(bool is_array) {
    if (depth_ == 0 && is_array) return Refuse(kNotAnObject);
    if (++depth_ <= kDeepestNesting) return Proceed(visitor_.Open(is_array));
    return Refuse(absl::StrFormat("the JSON is nested more than %d deep", kDeepestNesting));
  }

  bool Close() {
    --depth_;
    return Proceed(visitor_.Close());
  }

  bool Refuse(const std::string& message) { return Proceed(absl::InvalidArgumentError(message)); }

  bool Proceed(absl::Status status) {
    status_ = std::move(status);
    if (++parts_ % kPartsBetweenLooks == 0 && call_.Abandoned()) status_ = absl::CancelledError();
    return status_.ok();
  }

  const Call& call_;
  JsonVisitor& visitor_;
  absl::Status status_;
  int depth_ = 0;
  size_t parts_ = 0;
};

class TreeBuilder final : public JsonVisitor {
 public:
  TreeBuilder(Json& root, Lease& memory) : member_(&root), memory_(memory) {}

  absl::Status Open(bool is_array) override {
    open_.push_back(&(Next() = is_array ? Json::array() : Json::object()));
    return memory_.Grow(kBytesOfANode);
  }

  absl::Status Close() override {
    open_.pop_back();
    return absl::OkStatus();
  }

  absl::Status Key(std::string& key) override {
    member_ = &(*open_.back())[key];
    return memory_.Grow(kBytesOfANode + key.size());
  }

  absl::Status Scalar(Json& value) override {
    const size_t bytes =
        value.is_string() ? kBytesOfANode + value.get_ref<std::string&>().size() : 2 * sizeof(Json);
    Next() = std::move(value);
    return memory_.Grow(bytes);
  }

 private:
  static constexpr size_t kBytesOfANode = 96;

  Json& Next() {
    return !open_.empty() && open_.back()->is_array() ? open_.back()->emplace_back() : *member_;
  }

  std::vector<Json*> open_;
  Json* member_;
  Lease& memory_;
};

}  // namespace

absl::Status ScanJson(std::string_view text, Call& call, JsonVisitor& visitor) {
  // The library would take a zero byte for the end.
  if (text.find('\0') != std::string_view::npos) {
    return absl::InvalidArgumentError("the body is not valid JSON: it has a zero byte");
  }
  if (text.size() > kSmallText) GPSERVE_RETURN_IF_ERROR(call.memory().Grow(BytesOfScanning(text)));
  Scanner scanner(call, visitor);
  Json::sax_parse(text, &scanner);
  return scanner.status();
}

absl::StatusOr<Json> ParseJson(std::string_view text, Call& call) {
  Json root;
  TreeBuilder builder(root, call.memory());
  GPSERVE_RETURN_IF_ERROR(ScanJson(text, call, builder));
  return absl::StatusOr<Json>(absl::in_place, std::move(root));
}

}  // namespace gpserve::server
