#include "client/cli/source_flags.h"

#include "client/cli/binder.h"
#include "client/rpc/choices.h"

namespace gpserve::client {

CLI::Option* AddRows(CLI::App& command, Source& source, const std::string& help) {
  constexpr const char* kGroup = "Reading the file (needed only if a message asks)";
  const Binder file(command, source.file, kGroup);
  file("--encoding", "Such as windows-1252 or utf-16. Default: UTF-8")->type_name("NAME");
  file("--sheet", "A workbook's sheet, by name or by number")->type_name("NAME");
  file("--separator", "Default: a comma, a semicolon, a tab or |")->type_name("CHARACTER");
  file("--header-line", "The line that has the columns' names. Default: it is found");
  file("--no-header", "The columns are column1, column2, ...");
  const Binder cells(command, source.notation, kGroup);
  cells("--date-format", "dmy, mdy, ymd, or a pattern such as %d.%m.%Y")->type_name("FORMAT");
  cells("--na", "A cell that means missing, such as -200; may be repeated")->type_name("TEXT");
  cells("--not-na", "A cell such as NA that is a category or a class; may be repeated")
      ->type_name("TEXT");
  const auto add_mark = [&](const char* flag, const char* mark, const char* text) {
    return command
        .add_flag_callback(
            flag, [&source, mark] { source.notation.set_decimal_mark(mark); }, text)
        ->group(kGroup);
  };
  add_mark("--decimal-comma", ",", "Read 1,234 as 1.234")
      ->excludes(add_mark("--decimal-point", ".", "Read 1,234 as 1234"));
  return command.add_option("FILE", source.arguments, help)->type_name("");
}

void AddBadRows(CLI::App& command, Source& source, v1::BadRows remedy, const std::string& help) {
  const std::string name = ChoiceName(remedy);
  command
      .add_option_function<std::string>(
          "--bad-rows",
          [=, &source](const std::string& choice) {
            source.file.set_bad_rows(choice == name ? remedy : v1::BAD_ROWS_ERROR);
          },
          name + ": " + help + ". Default: error")
      ->check(CLI::IsMember({std::string("error"), name}).description(""))
      ->type_name("error|" + name);
}

}  // namespace gpserve::client
