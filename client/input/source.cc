#include "client/input/source.h"

#include <filesystem>
#include <memory>
#include <utility>

#include "client/file.h"

namespace gpserve::client {
namespace {

class LocalInput final : public Input {
 public:
  explicit LocalInput(InputFile file) : Input(file.name()), file_(std::move(file)) {}

  void Note(std::string_view message) override { client::Note(message); }

 private:
  void Read(std::string& bytes) override { file_.ReadInto(bytes, 64 << 10); }

  InputFile file_;
};

}  // namespace

std::optional<Assignment> ParseAssignment(const std::string& argument) {
  const size_t equals = argument.find('=');
  if (equals == std::string::npos || std::filesystem::exists(argument)) return std::nullopt;
  if (!IsText(argument)) throw Failure("{} is not UTF-8 text", Quoted(argument));
  return Assignment{argument.substr(0, equals), argument.substr(equals + 1)};
}

RowReader RowsOf(const std::string& path, const v1::FileFormat& format,
                 const std::vector<std::string>& expected) {
  return {std::make_unique<LocalInput>(InputFile(path)), format, expected};
}

RowReader RowsOf(const Source& source, const std::vector<std::string>& expected) {
  const std::vector<std::string>& arguments = source.arguments;
  std::vector<Assignment> assignments;
  for (const std::string& argument : arguments) {
    const std::optional<Assignment> assignment = ParseAssignment(argument);
    if (!assignment && arguments.size() == 1) return RowsOf(argument, source.file, expected);
    if (!assignment) {
      throw Failure("{} is not COLUMN=VALUE; give one file, or the values of one row",
                    Quoted(argument));
    }
    assignments.push_back(*assignment);
  }
  return RowReader(assignments);
}

}  // namespace gpserve::client
