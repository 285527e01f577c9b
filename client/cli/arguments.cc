#include "client/cli/arguments.h"

#include "absl/strings/numbers.h"
#include "client/cli/binder.h"

namespace gpserve::client {

CLI::App& AddCommand(CLI::App& app, const std::string& name, const std::string& summary,
                     const std::vector<std::string>& examples, const std::function<void()>& run) {
  std::string footer = "Examples:";
  for (const std::string& example : examples)
    footer += fmt::format("\n  gpserve {} {}", name, example);
  footer += "\n\n`gpserve --help` has --json and the flags that reach a server.";
  return *app.add_subcommand(name, summary)->footer(footer)->callback(run)->group("Commands");
}

CLI::Option* AddModel(CLI::App& command, std::string& model, const std::string& help) {
  return command.add_option("NAME", model, help)->type_name("")->check(Utf8())->required();
}

double ToNumber(const std::string& text, std::string_view form) {
  double value = 0;
  if (!absl::SimpleAtod(text, &value))
    throw Failure("{} is not a number; give {}", Quoted(text), form);
  return value;
}

}  // namespace gpserve::client
