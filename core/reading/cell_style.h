#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/api/summary.h"
#include "core/data/record_reader.h"

namespace gpserve {

// How the cells of one column are written.
struct CellStyle {
  enum Kind : uint8_t {
    kCategory,
    kAmount,
    kDate,
    kTime,
    kDateOrDays,  // of a column that was declared to hold days since 1970
    kUnsettled,   // of a column that was empty
    kAnyNumber,   // of a model that was stored without its styles
  };

  static CellStyle Load(RecordReader saved) {
    return {saved.Choice("kind", kAnyNumber),
            saved.Text("convention"),
            static_cast<int>(saved.Count("first_year", 9999)),
            saved.Text("unit"),
            saved.Count("grouped", 1) == 1,
            saved.Number("fractions"),
            saved.Has("offset") ? std::optional(saved.Number("offset")) : std::nullopt,
            saved.Has("measure") ? saved.Text("measure") : "",
            saved.Has("step") ? saved.Number("step") : 0,
            saved.Has("not_na") ? saved.Texts("not_na") : std::vector<std::string>()};
  }

  Record Save() const {
    return RecordOf("kind", kind, "convention", convention, "first_year", first_year, "unit", unit,
                    "grouped", grouped, "fractions", fractions, "offset", offset, "measure",
                    measure, "step", step, "not_na", not_na);
  }

  CellFormat format() const {
    if (kind == kDate) return CellFormat::kDate;
    if (kind == kTime) return CellFormat::kTime;
    if (unit.empty()) return CellFormat::kPlain;
    return unit == "%" ? CellFormat::kPercent : CellFormat::kMoney;
  }

  static constexpr const char* kDigits = "%Y%m%d";  // the format of 20240131

  Kind kind = kCategory;
  std::string convention = {};  // the decimal mark or the date format, if it is known
  int first_year = 0;           // that two digits can stand for, if any year had only two
  std::string unit = {};
  bool grouped = false;  // as in Amount
  double fractions = 0;  // the share of the values other than 0 that are no larger than 1
  // From UTC, in days, if dates had one. Those within an hour of it are taken to be in summer or
  // winter time, and are read by their own clock.
  std::optional<double> offset = {};
  std::string measure = {};  // a unit such as kg, in the singular, that may follow each number
  double step = 0;           // If it is not 0, <5 and >5 are read as so much beyond 5.
  std::vector<std::string> not_na = {};  // the categories that are spelled like missing cells
};

}  // namespace gpserve
