// The command line of gpserve.

#include <exception>

#include "absl/synchronization/mutex.h"
#include "client/cli/arguments.h"
#include "client/cli/bench_flags.h"
#include "client/cli/binder.h"
#include "client/cli/endpoint_flags.h"
#include "client/cli/source_flags.h"

namespace gpserve::client {
namespace {

void AddBench(CLI::App& app, Arguments& args) {
  CLI::App& command =
      AddCommand(app, "bench", "Measure a server's latency and throughput with real rows",
                 {"crash mcycle.csv --rate 2000 --max-p99 5ms",
                  "digits digits.csv --batch 1000 --json", "--rpc health --concurrency 1"},
                 [&] { Bench(args.common, args.question, args.bench); });
  AddModel(command, args.question.model)->required(false);
  AddRows(command, args.question.source);
  AddBenchFlags(command, args.bench);
}

void AddManagement(CLI::App& app, Arguments& args) {
  const Common& common = args.common;
  std::string& model = args.question.model;
  AddModel(AddCommand(app, "list", "List the models, or the versions of one", {"--json", "crash"},
                      [&] { model.empty() ? List(common) : ListVersions(common, model); }),
           model, "The name whose versions to list")
      ->required(false);
  AddModel(AddCommand(app, "describe", "Show what a fit found", {"crash", "crash@2 --json"},
                      [&] { Describe(common, model); }),
           model);
  AddModel(AddCommand(app, "delete", "Delete one version, or all versions of a name",
                      {"crash@2", "crash"}, [&] { Delete(common, args.deletion); }),
           *args.deletion.mutable_model(), "NAME@3 for one version, or NAME for all");

  CLI::App& alias =
      AddCommand(app, "alias", "Point an alias at a version, to promote it or roll back",
                 {"crash@3 prod", "crash prod --remove"}, [&] { Alias(common, args.alias); });
  AddModel(alias, *args.alias.mutable_model());
  Binder(alias, args.alias, "Positionals")("ALIAS", "The alias", "alias")
      ->type_name("")
      ->required();
  Binder(alias, args.alias)("--remove", "Remove the alias instead");

  CLI::App& save =
      AddCommand(app, "export", "Write a model to a file, training rows included",
                 {"crash@prod crash.model"}, [&] { Export(common, model, args.path); });
  AddModel(save, model);
  CLI::App& load =
      AddCommand(app, "import", "Store an exported file as the latest version of a name",
                 {"crash crash.model"}, [&] { Import(common, model, args.path); });
  AddModel(load, model, "The name to store it under");
  for (CLI::App* command : {&save, &load}) {
    command->add_option("FILE", args.path, "The file, or - for a pipe")->type_name("")->required();
  }
  AddCommand(app, "health", "Exit with 0 if the server is serving", {"--server 127.0.0.1:50051"},
             [&] { Health(common); });
}

void AddCommonFlags(CLI::App& app, Common& common) {
  const auto format = [&](const char* flag, Format chosen, const char* help) {
    app.add_flag_callback(flag, [&common, chosen] { common.format = chosen; }, help);
  };
  format("--table", Format::kAligned, "Print aligned columns, as on a terminal");
  format("--csv", Format::kCsv, "Print CSV, as in a pipe");
  format("--json", Format::kJson, "Print JSON");
  AddEndpointFlags(app, common.endpoint);
}

void ExplainUsage(const CLI::App& app, const CLI::ParseError& error) {
  const std::vector<std::string> words = app.remaining();
  const bool has_command = !app.get_subcommands().empty();
  if (has_command || words.empty() || words.front().starts_with('-')) {
    return Note(fmt::format("{}; see `gpserve {}--help`", error.what(),
                            has_command ? app.get_subcommands().front()->get_name() + ' ' : ""));
  }
  std::vector<std::string> names;
  for (const CLI::App* command : app.get_subcommands(nullptr)) names.push_back(command->get_name());
  Note(fmt::format("there is no command {}; {}", Quoted(words.front()),
                   Alternatives(words.front(), names)));
}

int Run(int argc, char** argv) {
  CLI::App app("Fits Gaussian-process models on a gpserve server, and asks them for p(y|x).",
               "gpserve");
  app.set_version_flag("--version", GPSERVE_VERSION);
  app.fallthrough()->require_subcommand(1);
  app.get_formatter()->column_width(32);
  Arguments args;
  AddCommonFlags(app, args.common);
  for (const auto add : {AddFits, AddQuestions, AddBench, AddManagement}) add(app, args);
  app.footer(
      "Examples:\n"
      "  gpserve-server &\n"
      "  gpserve fit crash mcycle.csv --target accel\n"
      "  gpserve density crash times=20\n"
      "  gpserve plot crash mcycle.csv\n\n"
      "`gpserve COMMAND --help` explains one command.");
  try {
    app.parse(argc, argv);
    return 0;
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    argc == 1 ? fmt::print(stderr, "{}", app.help()) : ExplainUsage(app, error);
    return 2;
  }
}

}  // namespace
}  // namespace gpserve::client

int main(int argc, char** argv) {
  // Debian's Abseil checks every lock for deadlocks by default, which slows each call.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  try {
    return gpserve::client::Run(argc, argv);
  } catch (const std::exception& error) {
    gpserve::client::Note(error.what());
    return 1;
  }
}
