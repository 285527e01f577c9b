// A table of text gives the model of its clean twin, or an error that names the cause.

#include <cmath>

#include "absl/strings/str_format.h"
#include "core/data/categories.h"
#include "core/data/errors.h"
#include "core/reading/interpretation.h"
#include "core/text/dates.h"
#include "gmock/gmock.h"
#include "tests/core/synthetic.h"

namespace gpserve {
namespace {

using synthetic::Must;
using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsNan;
using Texts = std::vector<std::string>;

Column Text(std::string name, Texts cells) {
  return {.name = std::move(name), .text = std::move(cells)};
}

// It adds a target of words.
absl::StatusOr<Interpretation> Interpret(std::vector<Column> columns, Notation notation = {},
                                         const FitOptions& options = {}) {
  Column target{"y"};
  while (target.size() < columns.front().size())
    target.text.emplace_back(target.size() % 2 == 0 ? "yes" : "no");
  if (columns.back().name != "y") columns.push_back(target);
  return Interpretation::Of(Must(Table::Create(std::move(columns), 0, std::move(notation))), "y",
                            options, Job::Inline());
}

Column ReadAlone(Texts cells, Notation notation = {}) {
  return Must(Interpret({Text("x", std::move(cells))}, std::move(notation)))
      .table.columns()
      .front();
}

template <typename Result>
std::string Complaint(const absl::StatusOr<Result>& result) {
  return std::string(result.status().message());
}

TEST(Reading, DecidesForTheWholeColumn) {
  EXPECT_THAT(ReadAlone({"1,234", "0,5"}).numbers, ElementsAre(1.234, 0.5));
  EXPECT_THAT(ReadAlone({"1,234", "1,000,000"}).numbers, ElementsAre(1234, 1e6));
  EXPECT_THAT(ReadAlone({"1.234", "2.000,5"}).numbers, ElementsAre(1234, 2000.5));
  EXPECT_THAT(ReadAlone({"1.234", "2.500"}).numbers, ElementsAre(1.234, 2.5));
  EXPECT_THAT(ReadAlone({"$67,349", "?", "#DIV/0!", "None"}).numbers,
              ElementsAre(67'349, IsNan(), IsNan(), IsNan()));
  EXPECT_THAT(ReadAlone({"01/02/1970", "13/01/1970"}).numbers, ElementsAre(31, 12));
  EXPECT_THAT(ReadAlone({"01/02/1970", "01/13/1970"}).numbers, ElementsAre(1, 12));
  EXPECT_THAT(ReadAlone({"2", "more", "4", "more", "2"}).text,
              ElementsAre("2", "more", "4", "more", "2"));
}

TEST(Reading, LetsOtherColumnsOrTheUserSettleADoubt) {
  const Column amounts = Text("x", {"1,234", "2,500"});
  const Column dates = Text("when", {"01/02/1970", "02/02/1970"});
  EXPECT_THAT(Complaint(Interpret({amounts, dates})),
              AllOf(HasSubstr("--decimal-comma"), HasSubstr("--date-format")));
  const auto first_cell = [](const absl::StatusOr<Interpretation>& read) {
    return Must(read).table.columns().front().numbers.front();
  };
  EXPECT_EQ(first_cell(Interpret({amounts, Text("z", {"0,5", "1"})})), 1.234);
  EXPECT_EQ(first_cell(Interpret({amounts, {"z", {0.5, 1}}})), 1234);
  EXPECT_EQ(first_cell(Interpret({amounts}, {.decimal_mark = ","})), 1.234);
  EXPECT_EQ(first_cell(Interpret({dates, Text("z", {"12/31/1999", ""})})), 1);
  EXPECT_EQ(first_cell(Interpret({dates}, {.date_format = "dmy"})), 31);
}

TEST(Reading, DoesNotLetOneSlipRescaleAColumn) {
  Texts cells(100, "45,000");
  cells.back() = "12,50";
  EXPECT_THAT(Complaint(Interpret({Text("x", cells)})), HasSubstr(R"(row 100: "12,50")"));
  EXPECT_THAT(Complaint(Interpret({Text("x", {"45,000", "12,50"})}, {.decimal_mark = "."})),
              HasSubstr("row 2"));
  EXPECT_THAT(ReadAlone({"985", "1,008"}).numbers, ElementsAre(985, 1008));
  EXPECT_THAT(Complaint(Interpret({Text("x", {"985", "1.008"})})), HasSubstr("--decimal-point"));
}

TEST(Reading, TurnsTheCenturyWhereAColumnHasNoYears) {
  const auto years = [](Texts cells) {
    std::vector<int> found;
    for (const double days : ReadAlone(std::move(cells)).numbers) found.push_back(YearOf(days));
    return found;
  };

  EXPECT_THAT(years({"15/03/35", "15/03/55", "15/03/80", "15/03/99"}),
              ElementsAre(1935, 1955, 1980, 1999));
  EXPECT_THAT(years({"03/15/98", "03/15/07", "03/15/31"}), ElementsAre(1998, 2007, 2031));
  EXPECT_THAT(years({"15-Mar-21", "15-Mar-44"}), ElementsAre(2021, 2044));
}

TEST(Reading, TakesAFewWholeNumbersSentAsTextForLabels) {
  EXPECT_TRUE(Must(Interpret({Text("y", {"1", "2", "3", ""})})).table.columns().front().is_text());
  EXPECT_FALSE(Must(Interpret({Text("y", {"1", "2", "3.5"})})).table.columns().front().is_text());
  EXPECT_TRUE(Must(Interpret({Text("y", {"007", "7", "7"})})).table.columns().front().is_text());
  EXPECT_TRUE(ReadAlone({"PEN1", "PEN2", "CUP1"}).is_text());
  EXPECT_TRUE(ReadAlone({"1.1", "1.2", "2.0.1", "2.0.1", "1.1"}).is_text());
}

TEST(Reading, NamesEveryFaultyColumnAtOnce) {
  const auto read = Interpret({Text("a", {"1", "2", "oops"}), Text("b", {"$1", "€2", "$3"}),
                               Text("c", {"5%", "0.05", "7%"}),
                               Text("d", {"2024-02-28", "2024-02-30", "2024-03-01"})});
  EXPECT_THAT(Complaint(read), AllOf(HasSubstr(R"("a", row 3: "oops")"), HasSubstr("--na"),
                                     HasSubstr(R"("b", row 2)"), HasSubstr(R"("c", row 2)"),
                                     HasSubstr(R"("d", row 2)")));
  EXPECT_EQ(FaultOf(read.status()).value_or(Fault{}).row, 3);
  EXPECT_THAT(ReadAlone({"1", "-200,0", "oops", "2,5"}, {.na = {"oops", "-200"}}).numbers,
              ElementsAre(1, IsNan(), IsNan(), 2.5));
}

TEST(Reading, MergesSpellingsButNotCodes) {
  EXPECT_THAT(ReadAlone({"Paris", "paris", " Paris ", "Orle\u0301ans", "Orléans", "Orléans"}).text,
              ElementsAre("Paris", "Paris", "Paris", "Orléans", "Orléans", "Orléans"));
  EXPECT_THAT(ReadAlone({"a", "A", "a", "A"}).text, ElementsAre("a", "A", "a", "A"));
  EXPECT_THAT(ReadAlone({"Mbps", "MBps"}).text, ElementsAre("Mbps", "MBps"));
  EXPECT_THAT(ReadAlone({"M", "M", "M", "m"}).text, testing::Each("M"));
  EXPECT_THAT(ReadAlone({"No", "No", "no", "no", "Yes", "Yes", "yes"}).text,
              ElementsAre("No", "No", "No", "No", "Yes", "Yes", "Yes"));
  const Interpretation labels =
      Must(Interpret({Text("y", {"1", "1.0", "1", "007", "7"})}, {}, {.task = Task::kClassify}));
  EXPECT_THAT(labels.table.columns().front().text, ElementsAre("1", "1", "1", "007", "7"));
}

Texts Repeated(const Texts& cells, int times) {
  Texts all;
  for (int time = 0; time < times; ++time) all.insert(all.end(), cells.begin(), cells.end());
  return all;
}

TEST(Reading, TakesANumberBesideTextAsItIs) {
  const auto read = [](Texts cells) {
    return Must(Interpret({{"x", {1.234, NAN, NAN}, std::move(cells)}})).table.columns().front();
  };
  EXPECT_THAT(read({"", "2,5", "1.000"}).numbers, ElementsAre(1.234, 2.5, 1000));
  EXPECT_THAT(read({"", "low", "high"}).text, ElementsAre("1.234", "low", "high"));
  EXPECT_THAT(read({"", "low", "high"}).numbers, ElementsAre());
}

TEST(Reading, PutsABoundJustBeyondItsValue) {
  EXPECT_THAT(ReadAlone({"<1", "1", "2", "3", ">=4", ">20"}).numbers,
              ElementsAre(0, 1, 2, 3, 4, 21));
  EXPECT_THAT(ReadAlone({"< 0,5", "0,75", "1", "2"}).numbers, ElementsAre(0.25, 0.75, 1, 2));
  EXPECT_TRUE(ReadAlone({"<=50K", ">50K", "<=50K"}).is_text());
  EXPECT_THAT(Complaint(Interpret({Text("y", {"<1", "1.5", "2", "3", "4"})})), HasSubstr("row 1"));
}

TEST(Reading, KeepsABoundNearItsValueWhereValuesAreFarApart) {
  const Interpretation read = Must(Interpret({Text("x", {"<0.1", "10", "20", "160"})}));
  const Table later = Must(read.reading.Apply(synthetic::TableOf({Text("x", {"<0.1", "<10"})}), 0));
  EXPECT_THAT(later.columns().front().numbers, ElementsAre(0, testing::DoubleEq(9.9)));
  EXPECT_THAT(ReadAlone({"<10", "20", "40", ">80"}).numbers, ElementsAre(9, 20, 40, 81));
}

TEST(Reading, BlamesOnlyTheWordAmongBoundsOrUnits) {
  for (const std::string unit : {"", " kg"}) {
    Texts cells;
    for (int row = 0; row < 60; ++row)
      cells.push_back((row % 4 == 0 ? "<1" : std::to_string(row % 16)) + unit);
    cells[7] = "hemolyzed";
    EXPECT_THAT(BlamedRows(Interpret({Text("x", cells)}).status()), ElementsAre(7)) << unit;
  }
  EXPECT_TRUE(ReadAlone({"<1", "1", "2", "3", "4", "more", "more"}).is_text());
}

TEST(Reading, TakesEightDigitsForADateInAModelOfDates) {
  const Interpretation read = Must(Interpret({Text("x", {"1970-01-02", "1970-01-09"})}));
  const auto later = [&](Column column) {
    return read.reading.Apply(synthetic::TableOf({std::move(column)}), 0);
  };
  for (const Column& days :
       {Column{"x", {19'700'105, 19'700'106}}, Text("x", {"19700105", "1970-01-06"})})
    EXPECT_THAT(Must(later(days)).columns().front().numbers, ElementsAre(4, 5));
  EXPECT_THAT(Complaint(later({"x", {19'700'105, 45'000}})), HasSubstr("row 2: 45000"));
  EXPECT_THAT(ReadAlone({"19700105", "NA"}).numbers, ElementsAre(4, IsNan()));
}

TEST(Reading, DropsAUnitThatEveryCellHas) {
  Texts cells = {"1 month"};
  while (cells.size() < 12) cells.push_back(std::to_string(cells.size() + 1) + " months");
  const Interpretation read = Must(Interpret({Text("x", cells)}));
  EXPECT_EQ(read.table.columns().front().numbers.back(), 12);
  const auto later = [&](Texts row) {
    return Reading::Load(RecordReader(read.reading.Save()))
        .Apply(synthetic::TableOf({Text("x", std::move(row))}), 0);
  };
  EXPECT_THAT(Must(later({"36months", "7"})).columns().front().numbers, ElementsAre(36, 7));
  EXPECT_THAT(Complaint(later({"3 years"})), HasSubstr("3 years"));
  cells.back() = "1 year";
  EXPECT_TRUE(ReadAlone(cells).is_text());
  EXPECT_TRUE(ReadAlone({"36 months", "60 months"}).is_text());
}

TEST(Reading, KeepsVersionsAndLongAccountNumbersApart) {
  for (const Texts& names :
       {Texts{"3.1", "3.9", "3.10"}, Texts{"PHP 7.4", "PHP 8.10"},
        Texts{"3.8", "3.9", "3.10", "3.11", "3.12"}, Texts{"1.2", "1.9", "1.10", "1.20"},
        Texts{"2", "2.9", "2.10"}, Texts{"1234567890123456701", "1234567890123456702"}})
    EXPECT_EQ(ReadAlone(Repeated(names, 3)).text, Repeated(names, 3));
  for (const Texts& amounts :
       {Texts{"2.5", "2.50", "3.75"}, Texts{"PHP 7.40", "PHP 8.10"}, Texts{"1.9", "1.10", "1.75"},
        Texts{"1.5", "1.9", "1.10", "1.50"}, Texts{"0.10", "0.11", "0.2"},
        Texts{"1.9", "2.10", "3.20"}, Texts{"1700000000000000000", "1700000060000000000"}})
    EXPECT_FALSE(ReadAlone(Repeated(amounts, 3)).is_text()) << amounts.front();
}

TEST(Reading, TellsACategoryNamedNaFromAMissingOne) {
  EXPECT_THAT(ReadAlone({"NA", "EU", "", "?"}).text, ElementsAre("NA", "EU", "", ""));
  EXPECT_THAT(ReadAlone({"NA", "EU", "AS"}).text, ElementsAre("", "EU", "AS"));
  EXPECT_THAT(ReadAlone({"NA", "red", ""}).text, ElementsAre("", "red", ""));
  EXPECT_THAT(ReadAlone({"NA", "EU", ""}, {.na = {"NA"}}).text, ElementsAre("", "EU", ""));
  EXPECT_THAT(ReadAlone({"NA", "1", "2"}, {.not_na = {"NA"}}).numbers, ElementsAre(IsNan(), 1, 2));

  Column regions = Text("y", Repeated({"NA", "EU", "AS"}, 5));
  const auto first = [&](Notation notation) {
    return Must(Interpret({regions}, std::move(notation))).table.columns().front().text.front();
  };
  EXPECT_THAT(Complaint(Interpret({regions})),
              AllOf(HasSubstr("--not-na NA"), HasSubstr("--na NA")));
  EXPECT_EQ(first({.not_na = {"NA"}}), "NA");
  EXPECT_EQ(first({.na = {"NA"}}), "");
  regions.verbatim = true;
  EXPECT_EQ(first({}), "NA");
}

TEST(Reading, AnUpdateKeepsEachColumnsMeaningOfNa) {
  const Interpretation first =
      Must(Interpret({Text("a", {"NA", "EU", ""}), Text("b", {"NA", "EU", "AS"})}));
  Table all = synthetic::TableOf({Text("a", first.table.columns()[0].text),
                                  first.table.columns()[1], first.table.columns()[2]});
  ASSERT_TRUE(
      all.Append(synthetic::TableOf({Text("a", {"NA"}), Text("b", {"NA"}), Text("y", {"no"})}))
          .ok());
  const Table read = Must(Interpretation::Again(all, "y", {}, first.reading, Job::Inline())).table;
  EXPECT_THAT(read.columns()[0].text, ElementsAre("NA", "EU", "", "NA"));
  EXPECT_THAT(read.columns()[1].text, ElementsAre("", "EU", "AS", ""));
}

TEST(Reading, BlamesEveryBadRowButNoneForADoubt) {
  const auto read =
      Interpret({Text("a", {"1", "2", "3", "oops"}), Text("b", {"€1", "$2", "$3", "$4"})});
  EXPECT_THAT(BlamedRows(read.status()), ElementsAre(3, 0));
  EXPECT_THAT(BlamedRows(Interpret({Text("a", {"1,234", "2,500"})}).status()), ElementsAre());
}

TEST(Reading, MatchesACategoryInSinglePrecision) {
  const auto codes = [](double learned, double asked) {
    return Categories::Learn({"x", {learned}}, {true}).Codes({"x", {asked}});
  };
  EXPECT_THAT(codes(0.1, 0.1F), ElementsAre(0));
  EXPECT_THAT(codes(0.1F, 0.1), ElementsAre(0));
  EXPECT_THAT(codes(16'777'216, 16'777'217), ElementsAre(Categories::kUnseen));
}

TEST(Reading, LeavesOutRepeatedHeadersAndTotals) {
  const auto rows = [](Texts a, Texts y) {
    return Must(Interpret({Text("a", std::move(a)), Text("y", std::move(y))})).table.rows();
  };
  EXPECT_EQ(rows({"1", "2", "a", "3", "5"}, {"1", "4", "y", "2", "9"}), 4);
  EXPECT_EQ(rows({"1", "2", "3", "5", "Total"}, {"1", "4", "2", "9.5", "16.5"}), 4);
  EXPECT_EQ(rows({"1", "2", "3", "5", "11"}, {"1", "4", "2", "9.5", "16.5"}), 4);
  EXPECT_EQ(rows({"1", "2", "3", "5", "12"}, {"1", "4", "2", "9.5", "16.5"}), 5);
}

class Twins : public testing::Test {
 protected:
  Twins() {
    Random random(3);
    const Texts towns = {"Paris", "Lyon", "Orléans"};
    for (int row = 0; row < 150; ++row) {
      const size_t town = random.Below(3);
      const auto price = static_cast<int>(1000 + random.Below(9000));
      const auto rate = static_cast<int>(2 + random.Below(30));
      const auto day = static_cast<int>(random.Below(28));
      const double y = std::round((price / 100.0) + rate + (20.0 * static_cast<double>(town)) +
                                  (5 * random.Normal()));
      clean[0].text.push_back(towns[town]);
      clean[1].numbers.push_back(price);
      clean[2].numbers.push_back(rate);
      clean[3].text.push_back(FormatDate(day));
      clean[4].numbers.push_back(y);
      dirty[0].text.push_back(row % 5 == 0 ? Texts{" paris", "LYON", "Orle\u0301ans"}[town]
                                           : towns[town]);
      dirty[1].text.push_back(absl::StrFormat("$%d,%03d", price / 1000, price % 1000));
      dirty[2].text.push_back(absl::StrFormat("%d%%", rate));
      dirty[3].text.push_back(absl::StrFormat("%02d/01/1970", day + 1));
      dirty[4].text.push_back(absl::StrFormat("%.2f €", y));
    }
  }

  std::vector<Column> clean = {{"town"}, {"price"}, {"rate"}, {"when"}, {"y"}};
  std::vector<Column> dirty = {{"TOWN"}, {"Price "}, {"rate"}, {"when"}, {"Y"}};
  const FitOptions plain = {.task = Task::kRegress, .kernel = Kernel::kMatern52};
};

TEST_F(Twins, GiveOneModelThatReadsEither) {
  const Fitted of_clean = synthetic::FitY(clean, plain);
  const Fitted of_dirty = synthetic::FitY(dirty, plain);
  const auto model = Must(LoadModel(of_dirty.model->Save()));
  const std::vector<double> expected =
      Must(of_clean.model->LogScores(synthetic::TableOf(clean), 0));
  EXPECT_EQ(Must(model->LogScores(synthetic::TableOf(dirty), 0)), expected);
  EXPECT_EQ(Must(model->LogScores(synthetic::TableOf(clean), 0)), expected);
  // Alone, this row's date could be the first of February.
  const Table one = synthetic::TableOf(dirty).WithRows({static_cast<size_t>(
      std::ranges::find(dirty[3].text, "02/01/1970") - dirty[3].text.begin())});
  EXPECT_THAT(Must(Must(model->Read(one, 0)).Find("when"))->numbers, ElementsAre(1));

  const FitSummary& summary = of_dirty.summary;
  EXPECT_THAT(summary.columns[0].note, HasSubstr("one category"));
  EXPECT_EQ(summary.columns[1].format, CellFormat::kMoney);
  EXPECT_EQ(summary.columns[2].format, CellFormat::kPercent);
  EXPECT_EQ(summary.columns[3].format, CellFormat::kDate);
  EXPECT_EQ(summary.target_format, CellFormat::kMoney);
}

TEST_F(Twins, LaterRowsThatCouldBeMisreadAreRefused) {
  const Fitted fitted = synthetic::FitY(dirty, plain);
  const auto complaint = [&](size_t place, Column column) {
    std::vector<Column> row = synthetic::TableOf(dirty).WithRows({0}).columns();
    row[place] = std::move(column);
    return Complaint(fitted.model->ConditionalDensity(synthetic::TableOf(row), {}));
  };
  EXPECT_THAT(complaint(3, {"when", {25'570}}), HasSubstr("bare number"));
  EXPECT_THAT(complaint(3, Text("when", {"25570"})), HasSubstr("is not a date"));
  EXPECT_THAT(complaint(3, Text("when", {"01/13/1970"})), HasSubstr("dmy"));
  EXPECT_THAT(complaint(2, {"rate", {0.28}}), HasSubstr("percentages"));
  EXPECT_THAT(complaint(1, Text("price", {"€5"})), HasSubstr("$"));
  EXPECT_EQ(complaint(4, Text("Y", {"not needed"})), "");
}

TEST_F(Twins, AMarkerInTheTargetIsNamedWithTheFlagThatRemovesIt) {
  for (size_t row = 0; row < 150; row += 10) clean[4].numbers[row] = -9999;
  EXPECT_THAT(synthetic::FitY(clean, plain).summary.warnings, Contains(HasSubstr("--na=-9999")));
  const Table marked = Must(Table::Create(clean, 0, {.na = {"-9999"}}));
  const Fitted fitted = Must(Fit(marked, "y", plain));
  EXPECT_EQ(fitted.summary.dropped_rows, 15);
  EXPECT_EQ(synthetic::Evaluate(*fitted.model, clean).dropped_rows, 15);
}

}  // namespace
}  // namespace gpserve
