#pragma once

#include <functional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "files/input.h"
#include "server/rpc/call.h"

namespace gpserve::server {

// A file that a client sends. What its reader holds is charged to the call.
class SentFile final : public files::Input {
 public:
  // It appends the next bytes, or none at the end.
  using Source = std::function<absl::Status(std::string&)>;

  SentFile(std::string name, Call& call, Source source, std::vector<std::string>& notes);

  void Note(std::string_view message) override;
  void Reserve(size_t bytes) override;

 private:
  void Read(std::string& bytes) override;

  Call& call_;
  Source source_;
  std::vector<std::string>& notes_;
};

// Runs what reads a SentFile. A fault of the file is INVALID_ARGUMENT.
absl::Status WhileReading(absl::FunctionRef<absl::Status()> read);

}  // namespace gpserve::server
