// A small sample of the honesty benchmark.
#include "tests/core/messy_tables.h"

#include <gmock/gmock.h>

#include <string>
#include <vector>

namespace gpserve {
namespace {

class MessyTables : public testing::TestWithParam<uint64_t> {};

// The benchmark lets a few tables in a hundred miss an aim, so one of each five may here.
TEST_P(MessyTables, ASampleIsHonest) {
  std::vector<std::string> failed;
  for (uint64_t seed = GetParam(); seed < GetParam() + 5; ++seed) {
    const messy::Outcome outcome = messy::Try(seed, /*most_cells=*/2000);
    EXPECT_LT(outcome.harm(), 0.3) << outcome.description;
    if (outcome.fails()) failed.push_back(outcome.description);
  }
  EXPECT_THAT(failed, testing::SizeIs(testing::Le(1)));
}

INSTANTIATE_TEST_SUITE_P(FromSeed, MessyTables, testing::Range<uint64_t>(5000, 5040, 5));

}  // namespace
}  // namespace gpserve
