#include "core/data/repeats.h"

#include <gtest/gtest.h>

#include <cmath>
#include <map>
#include <numeric>
#include <string>
#include <utility>

#include "core/math/random.h"

namespace gpserve {
namespace {

TEST(EqualRows, AreNumberedAsTheyFirstAppearAtAnySizeAndOnAnyThreads) {
  Random random(1);
  for (const size_t count : {0, 1, 500, 65'536, 200'000}) {
    Column numbers;
    Column words;
    std::map<std::pair<size_t, size_t>, uint32_t> seen;
    RowIndices rows(count);
    std::iota(rows.begin(), rows.end(), 0);
    RowIndices expected;
    for (size_t row = 0; row < count; ++row) {
      const size_t number = random.Below(1 + (count / 4));
      const size_t word = random.Below(3);
      numbers.numbers.push_back(number == 0 ? NAN : static_cast<double>(number));
      words.text.push_back(std::to_string(word));
      expected.push_back(seen.try_emplace({number, word}, seen.size()).first->second);
    }
    for (const int threads : {1, 3}) {
      Job job(threads);
      EXPECT_EQ(GroupEqualRows({&numbers, &words}, rows, job), expected) << count;
    }
  }
}

}  // namespace
}  // namespace gpserve
