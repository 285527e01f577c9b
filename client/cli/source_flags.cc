#include "client/cli/source_flags.h"

#include "client/cli/binder.h"

namespace gpserve::client {

CLI::Option* AddRows(CLI::App& command, Source& source, const std::string& help) {
  constexpr const char* kGroup = "Reading the file (needed only if a message asks)";
  const auto add = [&](const char* flag, std::string& value, const char* type, const char* text) {
    command.add_option(flag, value, text)->type_name(type)->check(Utf8())->group(kGroup);
  };
  add("--encoding", source.file.encoding, "NAME", "Such as windows-1252 or utf-16. Default: UTF-8");
  add("--sheet", source.file.sheet, "NAME", "A workbook's sheet, by name or by number");
  command.add_flag("--no-header", source.file.no_header, "The columns are column1, column2, ...")
      ->group(kGroup);
  add("--date-format", *source.notation.mutable_date_format(), "FORMAT",
      "dmy, mdy, ymd, or a pattern such as %d.%m.%Y");
  command.add_option("--na")
      ->description("A cell that means missing, such as -200; may be repeated")
      ->type_name("TEXT")
      ->take_all()
      ->check(Utf8())
      ->group(kGroup)
      ->each([&](const std::string& mark) { source.notation.add_na(mark); });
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

}  // namespace gpserve::client
