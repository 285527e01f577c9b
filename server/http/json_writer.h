#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

namespace gpserve::server {

// Writes JSON as it goes. A tree of a large answer would take ten times the memory of its text.
class JsonWriter {
 public:
  void OpenObject() { Open('{', '}'); }
  void OpenArray() { Open('[', ']'); }
  void Close();
  bool in_array() const { return closers_.ends_with(']'); }

  JsonWriter& Key(std::string_view key);
  void Text(std::string_view text);
  // NaN is null. An infinity is text, as in Protobuf's mapping.
  void Number(double number);
  void Integer(uint64_t number);
  void Bool(bool value) { Raw(value ? "true" : "false"); }
  // A value that is JSON already.
  void Raw(std::string_view json);

  void Reserve(size_t bytes) { text_.reserve(bytes); }
  size_t size() const { return text_.size(); }
  std::string Take() { return std::move(text_); }

 private:
  void Open(char opener, char closer);

  std::string text_;
  std::string closers_;
  bool follows_value_ = false;
};

// The shortest text that reads back as the same finite number.
std::string NumberText(double number);

}  // namespace gpserve::server
