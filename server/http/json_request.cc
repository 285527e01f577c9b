#include "server/http/json_request.h"

#include <algorithm>
#include <list>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/strings/numbers.h"
#include "server/http/json_scanner.h"
#include "server/http/json_writer.h"
#include "server/http/rows_reader.h"
#include "server/http/standard_json.h"

namespace gpserve::server {
namespace {

using google::protobuf::Descriptor;
using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

bool IsTable(const FieldDescriptor* field) {
  return field != nullptr && field->message_type() == v1::Table::descriptor();
}

bool IsListOfNumbers(const FieldDescriptor& field) {
  return field.is_repeated() && field.type() == FieldDescriptor::TYPE_DOUBLE;
}

template <typename Count>
bool IsCount(const Json& value, Count& count) {
  if (value.is_string()) return absl::SimpleAtoi(value.get_ref<const std::string&>(), &count);
  return value.is_number_unsigned() &&
         absl::SimpleAtoi(std::to_string(value.get<uint64_t>()), &count);
}

// Sets a field to a value of its own type. False for any other, which needs the whole mapping.
bool SetPlain(Message& message, const FieldDescriptor& field, Json& value) {
  const auto& reflection = *message.GetReflection();
  if (field.is_repeated()) return false;
  if (field.type() == FieldDescriptor::TYPE_STRING && value.is_string()) {
    reflection.SetString(&message, &field, std::move(value.get_ref<std::string&>()));
  } else if (field.type() == FieldDescriptor::TYPE_BOOL && value.is_boolean()) {
    reflection.SetBool(&message, &field, value.get<bool>());
  } else if (field.type() == FieldDescriptor::TYPE_DOUBLE && value.is_number()) {
    reflection.SetDouble(&message, &field, value.get<double>());
  } else if (uint32_t count = 0;
             field.type() == FieldDescriptor::TYPE_UINT32 && IsCount(value, count)) {
    reflection.SetUInt32(&message, &field, count);
  } else if (uint64_t large = 0;
             field.type() == FieldDescriptor::TYPE_UINT64 && IsCount(value, large)) {
    reflection.SetUInt64(&message, &field, large);
  } else {
    return false;
  }
  return true;
}

// Takes the lists of rows out of a request, and leaves the rest to Protobuf. It also takes the
// plain fields at the top, so that most predictions leave nothing: that library costs as much as
// they do.
class RequestReader final : public JsonVisitor {
 public:
  RequestReader(Call& call, Message& request)
      : call_(call), request_(request), type_(*request.GetDescriptor()) {}

  absl::Status Open(bool is_array) override {
    if (rows_ != nullptr) return rows_->Open(is_array);
    if (depth_ == 1 && is_array && IsTable(field_)) return StartRows();
    if (in_numbers_) return Refuse("it must be a list of numbers");
    if (depth_ == 1 && is_array && IsListOfNumbers(*field_)) {
      in_numbers_ = true;
      return absl::OkStatus();
    }
    // Protobuf would flatten it in silence.
    if (is_array && rest_.in_array()) return Refuse("a list cannot hold a list");
    GPSERVE_RETURN_IF_ERROR(StartRest(0));
    ++depth_;
    is_array ? rest_.OpenArray() : rest_.OpenObject();
    return absl::OkStatus();
  }

  absl::Status Close() override {
    if (rows_ != nullptr && rows_->in_row()) return rows_->Close();
    if (std::exchange(rows_, nullptr) != nullptr) return absl::OkStatus();
    if (std::exchange(in_numbers_, false)) return absl::OkStatus();
    --depth_;
    rest_.Close();
    return absl::OkStatus();
  }

  absl::Status Key(std::string& key) override {
    if (rows_ != nullptr) return rows_->Key(key);
    if (depth_ > 1) {
      rest_.Key(key);
      return call_.memory().Grow(kCopies * key.size());
    }
    key_ = std::move(key);
    field_ = key_ == "rows" ? MainTable(type_) : type_.FindFieldByName(key_);
    if (field_ == nullptr) field_ = type_.FindFieldByCamelcaseName(key_);
    if (field_ == nullptr) {
      return Refuse("a " + std::string(type_.name()) + " has no such field" + NearestField());
    }
    if (std::ranges::count(keys_, key_) > 0) return Refuse("it is there twice");
    keys_.push_back(key_);
    return absl::OkStatus();
  }

  absl::Status Scalar(Json& value) override {
    if (rows_ != nullptr) return rows_->Scalar(value);
    // Protobuf would drop it in silence.
    if (value.is_null() && (in_numbers_ || rest_.in_array())) {
      return Refuse(
          R"(a list cannot hold null; a missing cell is "NaN" among numbers, "" in text)");
    }
    if (in_numbers_) return AddNumber(value);
    if (depth_ == 1 && value.is_null()) return absl::OkStatus();  // as if the key were absent
    if (depth_ == 1 && SetPlain(request_, *field_, value)) return absl::OkStatus();
    const auto* text = value.get_ptr<const std::string*>();
    GPSERVE_RETURN_IF_ERROR(StartRest(text != nullptr ? text->size() : 0));
    if (value.is_number_float()) {
      rest_.Number(value.get<double>());
    } else {
      rest_.Raw(value.dump());
    }
    return absl::OkStatus();
  }

  absl::StatusOr<bool> Finish() {
    GPSERVE_RETURN_IF_ERROR(ReadRest());
    const auto& reflection = *request_.GetReflection();
    bool has_main_rows = false;
    for (auto& [field, rows] : tables_) {
      auto& table = static_cast<v1::Table&>(*reflection.MutableMessage(&request_, field));
      if (!table.columns().empty()) {
        if (rows.rows() == 0) continue;
        return absl::InvalidArgumentError(R"(give "rows" or the table's columns, not both)");
      }
      GPSERVE_RETURN_IF_ERROR(rows.MoveTo(table));
      has_main_rows |= field == MainTable(type_);
    }
    return has_main_rows;
  }

 private:
  // The rest exists as text with room to grow, and twice inside Protobuf.
  static constexpr size_t kCopies = 4;
  static constexpr size_t kBytesOfAValue = 16;

  absl::Status StartRows() {
    rows_ = &tables_.emplace_back(field_, RowsReader(call_)).second;
    return absl::OkStatus();
  }

  absl::Status AddNumber(const Json& value) {
    double number = value.is_number() ? value.get<double>() : 0;
    const auto* text = value.get_ptr<const std::string*>();
    if (!value.is_number() && (text == nullptr || !absl::SimpleAtod(*text, &number))) {
      return Refuse("it must be a list of numbers");
    }
    request_.GetReflection()->AddDouble(&request_, field_, number);
    return call_.memory().Grow(kCopies * kBytesOfAValue);
  }

  absl::Status ReadRest() {
    const std::string rest = rest_.Take();
    if (rest == "{}") return absl::OkStatus();
    const std::unique_ptr<Message> plain(request_.New());
    plain->CopyFrom(request_);
    GPSERVE_RETURN_IF_ERROR(FromStandardJson(rest, call_, request_));
    request_.MergeFrom(*plain);
    return absl::OkStatus();
  }

  absl::Status StartRest(size_t text_bytes) {
    if (depth_ == 1 && key_ == "rows") return Refuse("it must be a list of objects");
    if (depth_ == 1) rest_.Key(key_);
    return call_.memory().Grow(kCopies * (kBytesOfAValue + text_bytes));
  }

  std::string NearestField() const {
    std::vector<std::string> names;
    for (int i = 0; i < type_.field_count(); ++i) names.emplace_back(type_.field(i)->json_name());
    if (MainTable(type_) != nullptr) names.emplace_back("rows");
    return DidYouMean(key_, {names.begin(), names.end()});
  }

  absl::Status Refuse(const std::string& problem) const {
    return absl::InvalidArgumentError(Quoted(key_) + ": " + problem);
  }

  Call& call_;
  Message& request_;
  const Descriptor& type_;

  int depth_ = 0;
  std::string key_;  // the last at the top level
  const FieldDescriptor* field_ = nullptr;
  bool in_numbers_ = false;
  RowsReader* rows_ = nullptr;  // while inside a list of rows

  absl::InlinedVector<std::string, 8> keys_;
  std::list<std::pair<const FieldDescriptor*, RowsReader>> tables_;
  JsonWriter rest_;
};

}  // namespace

const FieldDescriptor* MainTable(const Descriptor& request) {
  for (int i = 0; i < request.field_count(); ++i) {
    if (IsTable(request.field(i))) return request.field(i);
  }
  return nullptr;
}

absl::StatusOr<bool> ReadJsonRequest(std::string_view body, Call& call, Message& request) {
  request.Clear();
  RequestReader reader(call, request);
  GPSERVE_RETURN_IF_ERROR(ScanJson(body.empty() ? "{}" : body, call, reader));
  return reader.Finish();
}

}  // namespace gpserve::server
