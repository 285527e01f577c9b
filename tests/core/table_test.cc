#include "core/data/table.h"

#include <gmock/gmock.h>

#include <cmath>

#include "core/data/errors.h"
#include "tests/core/synthetic.h"

namespace gpserve {
namespace {

using synthetic::TableOf;
using testing::ElementsAre;
using testing::HasSubstr;

TEST(Table, RefusesRaggedColumnsByName) {
  const absl::Status status = Table::Create({{"a", {1, 2}}, {"b", {1}}}).status();
  EXPECT_TRUE(absl::IsInvalidArgument(status));
  EXPECT_EQ(FaultOf(status).value_or(Fault{}).column, "b");
}

TEST(Table, RefusesTwoColumnsOfOneName) {
  EXPECT_FALSE(Table::Create({{"a", {1}}, {"a", {2}}}).ok());
}

TEST(Table, AppendsByNameAndLetsAnEmptyColumnTakeAType) {
  Table table = TableOf({{"a", {1}}, {"b", {NAN}}});
  ASSERT_TRUE(table.Append(TableOf({{"b", {}, {"x"}}, {"a", {2}}})).ok());
  EXPECT_THAT(table.columns()[0].numbers, ElementsAre(1, 2));
  EXPECT_THAT(table.columns()[1].text, ElementsAre("", "x"));
}

TEST(Table, MakesTextOfAColumnThatHasSomeInAnyChunk) {
  Table table = TableOf({{"a", {0.1, NAN}}});
  EXPECT_TRUE(table.Append(TableOf({{"a", {}, {"?"}}})).ok());
  EXPECT_TRUE(table.Append(TableOf({{"a", {7}}})).ok());
  EXPECT_THAT(table.columns()[0].text, ElementsAre("0.1", "", "?", "7"));
}

TEST(Table, IsUnchangedByAChunkThatDoesNotFit) {
  Table table = TableOf({{"a", {1}}, {"b", {2}}});
  EXPECT_FALSE(table.Append(TableOf({{"a", {3}}, {"b", {4}}, {"c", {5}}})).ok());
  EXPECT_FALSE(table.Append(TableOf({{"a", {3}}})).ok());
  EXPECT_EQ(table.rows(), 1);
  EXPECT_THAT(table.columns()[0].numbers, ElementsAre(1));
}

TEST(Table, SuggestsTheNearestName) {
  const Table table = TableOf({{"height", {1}}, {"age", {2}}});
  EXPECT_THAT(table.Find("Hieght").status().ToString(), HasSubstr("did you mean \"height\""));
  EXPECT_THAT(table.Find("colour").status().ToString(), testing::Not(HasSubstr("did you mean")));
}

TEST(Quoted, EscapesControlCharactersAndCutsBetweenCharacters) {
  EXPECT_EQ(Quoted("a\nb"), "\"a\\nb\"");
  EXPECT_EQ(Quoted(std::string(79, 'a') + "é"), '"' + std::string(79, 'a') + "...\"");
}

}  // namespace
}  // namespace gpserve
