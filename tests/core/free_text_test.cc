// Columns of titles and descriptions, and pairs of large categories, which are learned alike.
#include <gmock/gmock.h>

#include <algorithm>
#include <string>
#include <vector>

#include "core/text/tokens.h"
#include "tests/core/messy_tables.h"

namespace gpserve {
namespace {

using messy::Faults;
using messy::Observation;
using messy::Sample;
using synthetic::FitY;
using synthetic::Must;
using synthetic::TableOf;
using testing::HasSubstr;
using testing::IsEmpty;

struct Script {
  std::string alphabet;  // of 24 letters
  std::string space;

  std::string Word(size_t number) const {
    const size_t bytes = alphabet.size() / 24;
    Random random(number);
    std::string word;
    for (int letter = 0; letter < 4; ++letter)
      word += alphabet.substr(bytes * random.Below(24), bytes);
    return word;
  }
};

const Script kLatin{"abcdefghijklmnopqrstuvwx", " "};
const Script kCyrillic{"абвгдежзиклмнопрстуфхцчш", " "};
const Script kChinese{"山水火木金土日月天地人口手足心田石雨風花草鳥魚馬", ""};

// Of a title's five words, the first raises or lowers the target by `effect`.
Sample Titled(size_t rows, uint64_t seed, const Script& script, double effect = 1) {
  return messy::Tabulate(rows, seed, [&](size_t /*row*/, Random& random) {
    const size_t telling = random.Below(8);
    std::string title = script.Word(telling);
    for (int word = 1; word < 5; ++word) title += script.space + script.Word(36 + random.Below(60));
    const double x = random.Normal();
    return Observation{{{"x", x}, {"title", title}},
                       messy::Normal(x + (telling % 2 == 0 ? effect : -effect), 0.5, random)};
  });
}

const ColumnSummary& Title(const Fitted& fitted) {
  return *std::ranges::find(fitted.summary.columns, "title", &ColumnSummary::name);
}

bool Holds(const Record& record, const std::string& text) {
  const auto in_texts = [&](const auto& named) {
    return std::ranges::any_of(named.second, [&](const std::string& stored) {
      return stored.find(text) != std::string::npos;
    });
  };
  const auto in_children = [&](const auto& named) {
    return std::ranges::any_of(named.second,
                               [&](const Record& child) { return Holds(child, text); });
  };
  return std::ranges::any_of(record.texts, in_texts) ||
         std::ranges::any_of(record.children, in_children);
}

TEST(FreeText, IsFoundAndLearnedInAnyScript) {
  for (const Script* script : {&kLatin, &kCyrillic, &kChinese}) {
    SCOPED_TRACE(script->Word(7));
    const Fitted fitted = FitY(Titled(800, 1, *script).columns);
    EXPECT_EQ(Title(fitted).kind, ColumnKind::kText);
    // Without the titles, the loss would be 0.6 higher than the truth's.
    const Sample fresh = Titled(1000, 2, *script);
    EXPECT_THAT(Faults(fitted, fresh.columns, {.loss = fresh.true_loss + 0.25}), IsEmpty());
    EXPECT_THAT(
        Must(fitted.model->ConditionalDensity(TableOf(fresh.columns), {})).unseen_categories,
        IsEmpty());
  }
}

TEST(FreeText, ThatSaysNothingCostsNothing) {
  for (const FitOptions& options : {FitOptions{}, FitOptions{.text = {"title"}}}) {
    const Fitted fitted = FitY(Titled(500, 1, kLatin, /*effect=*/0).columns, options);
    const Sample fresh = Titled(1000, 2, kLatin, /*effect=*/0);
    EXPECT_THAT(Faults(fitted, fresh.columns, {.loss = fresh.true_loss + 0.05}), IsEmpty());
  }
}

TEST(FreeText, HasOneEffect) {
  const Fitted fitted = FitY(Titled(600, 1, kLatin).columns);
  const std::string rest =
      " " + kLatin.Word(40) + " " + kLatin.Word(41) + " " + kLatin.Word(42) + " " + kLatin.Word(43);
  const Table rows =
      TableOf({{"x", {0, 0}}, {"title", {}, {kLatin.Word(0) + rest, kLatin.Word(1) + rest}}});
  const Explanation explained = Must(fitted.model->Explain(rows, {}));
  ASSERT_EQ(explained.effects.size(), 2);
  const std::vector<double>& effect = explained.effects.at("title");
  EXPECT_NEAR(effect[0], 1, 0.35);
  EXPECT_NEAR(effect[1], -1, 0.35);
}

TEST(FreeText, IsStoredOnlyForUpdates) {
  const messy::Columns columns = Titled(300, 1, kLatin).columns;
  const std::string word = kLatin.Word(3);
  EXPECT_FALSE(Holds(FitY(columns).model->Save(), word));
  const Fitted first = FitY(columns, {.updatable = true});
  EXPECT_TRUE(Holds(first.model->Save(), word));

  const Fitted updated =
      Must(Update(*first.model, TableOf(Titled(500, 3, kLatin).columns), {.updatable = true}));
  const Sample fresh = Titled(1000, 2, kLatin);
  EXPECT_THAT(Faults(updated, fresh.columns, {.loss = fresh.true_loss + 0.25}), IsEmpty());
}

TEST(FreeText, ASerialNumberDoesNotLeakASortedTarget) {
  Sample sample = Titled(1000, 1, kLatin, /*effect=*/0);
  std::ranges::sort(sample.columns[2].numbers);
  for (int serial = 10'000; std::string & title : sample.columns[1].text)
    title += " ticket " + std::to_string(serial++);
  EXPECT_GT(FitY(sample.columns, {.ignore = {"x"}, .text = {"title"}}).summary.held_out_loss,
            synthetic::NormalLoss(1));
}

// Each group has eight rows, a level of its own, and a description that says nothing of that.
Sample Described(size_t groups, uint64_t seed) {
  return messy::Tabulate(8 * groups, seed, [&](size_t row, Random& random) {
    Random of_group(seed, 1 + (row % groups));
    const double level = 1.5 * of_group.Normal();
    std::string title = kLatin.Word(random.Below(400));
    for (int word = 0; word < 6; ++word) title += " " + kLatin.Word(of_group.Below(400));
    const double x = random.Normal();
    return Observation{{{"x", x},
                        {"title", title},
                        {"group", std::to_string(seed) + "-" + std::to_string(row % groups)}},
                       messy::Normal(x + level, 0.5, random)};
  });
}

TEST(FreeText, ThatAGroupSharesDoesNotStandForNewGroups) {
  const messy::Columns columns = Described(100, 1).columns;
  const messy::Columns fresh = Described(200, 2).columns;
  EXPECT_THAT(
      Faults(FitY(columns, {.group = "group"}), fresh, {.loss = synthetic::NormalLoss(1.6) + 0.1}),
      IsEmpty());
}

TEST(FreeText, ThatRecursIsRememberedButDoesNotStandForNewTexts) {
  const auto products = [](size_t first, size_t count, uint64_t seed) {
    return messy::Tabulate(
               1200, seed,
               [=](size_t /*row*/, Random& random) {
                 // A few products are far commoner than the rest.
                 Random own(first + static_cast<size_t>(static_cast<double>(count) *
                                                        std::pow(random.Uniform(), 2)),
                            1);
                 const size_t telling = own.Below(4);
                 std::string title = kLatin.Word(telling);
                 for (int word = 1; word < 6; ++word)
                   title += " " + kLatin.Word(36 + own.Below(60));
                 return Observation{
                     {{"title", title}},
                     messy::Normal((telling % 2 == 0 ? 1 : -1) + own.Normal(), 0.3, random)};
               })
        .columns;
  };
  const messy::Columns fresh = products(1000, 3000, 3);
  for (const size_t count : {120, 800}) {
    const Fitted fitted = FitY(products(0, count, 1), {.text = {"title"}});
    EXPECT_LT(messy::Loss(fitted, products(0, count, 2)),
              synthetic::NormalLoss(0.3) + (count < 500 ? 0.3 : 0.75));
    EXPECT_NEAR(synthetic::Coverage90(*fitted.model, fresh), 0.9, 0.08) << count;
    EXPECT_LT(messy::Loss(fitted, fresh), synthetic::NormalLoss(std::hypot(1, 0.3)) + 0.35)
        << count;
  }
}

TEST(FreeText, KeepsItsKnownWordsBesideANewOne) {
  const auto title = [](size_t kind, Random& random) {
    return kLatin.Word(10 + random.Below(4)) + " " + kLatin.Word(kind) + " " +
           kLatin.Word(20 + random.Below(4));
  };
  const Sample sample = messy::Tabulate(300, 1, [&](size_t row, Random& random) {
    return Observation{{{"title", title(row % 2, random)}}, {static_cast<double>(row % 2), 0}};
  });
  Random random(2);
  const Table asked = TableOf({{"title", {}, {title(1, random) + " electric", "zzz"}}});
  const ClassAnswer answer =
      Must(FitY(sample.columns, {.text = {"title"}}).model->PredictProba(asked, {}));
  EXPECT_GT(answer.classes[1].probability[0], answer.classes[1].probability[1] + 0.15);
  EXPECT_NEAR(answer.classes[1].probability[1], 0.5, 0.25);
  EXPECT_GT(answer.novelty[1], 0.4);
}

TEST(FreeText, ThatMostlyRecursIsACategoryToo) {
  const auto named = [](size_t rows, uint64_t seed) {
    return messy::Tabulate(rows, seed, [](size_t /*row*/, Random& random) {
      const auto level = static_cast<size_t>(std::exp(7.5 * random.Uniform()));
      return Observation{
          {{"title", kLatin.Word(level % 40) + " " + kLatin.Word(50 + (level / 40))}},
          messy::Normal(Random(level, 1).Normal(), 0.3, random)};
    });
  };
  const messy::Columns columns = named(2000, 1).columns;
  const messy::Columns fresh = named(2000, 2).columns;
  EXPECT_LT(messy::Loss(FitY(columns), fresh),
            messy::Loss(FitY(columns, {.categorical = {"title"}}), fresh) + 0.03);
}

TEST(FreeText, DriftsWhenItsWordsChange) {
  const Fitted fitted = FitY(Titled(600, 1, kLatin).columns);
  for (const Script* script : {&kLatin, &kCyrillic}) {
    const auto monitor = Must(fitted.model->WatchDrift(fitted.summary.columns));
    ASSERT_TRUE(monitor->Add(TableOf(Titled(500, 2, *script).columns)).ok());
    const DriftReport report = Must(monitor->Result());
    EXPECT_EQ(report.drifted, script != &kLatin);
    EXPECT_EQ(report.columns.size(), 2);
  }
}

TEST(FreeText, MustNameAColumn) {
  const auto fitted = Fit(TableOf(Titled(50, 1, kLatin).columns), "y", {.text = {"titel"}});
  EXPECT_THAT(fitted.status().message(), HasSubstr("titel"));
}

TEST(FreeText, HasTokensOfItsBeginningWhateverItsCase) {
  EXPECT_EQ(TokensOfText("Red  WINE, Ünïcode"), TokensOfText("red wine, ünïcode"));
  EXPECT_NE(TokensOfText("red wine"), TokensOfText("wine red"));
  std::string endless;
  for (int word = 0; word < 100'000; ++word) endless += std::to_string(word) + " ";
  EXPECT_LT(TokensOfText(endless).size(), 5000);
}

TEST(PairsOfCategories, AreLearnedWhereNeitherColumnSaysAnything) {
  const auto access = [](size_t rows, uint64_t seed) {
    return messy::Tabulate(rows, seed, [](size_t /*row*/, Random& random) {
      const size_t user = random.Below(60);
      const size_t resource = ((7 * user) + random.Below(8)) % 50;
      const double logit = 2.5 * Random(user, resource).Normal();
      return Observation{{{"user", "u" + std::to_string(user)},
                          {"resource", "r" + std::to_string(resource)},
                          {"x", random.Normal()}},
                         messy::Bernoulli(messy::Logistic(logit), random)};
    });
  };
  const Sample fresh = access(3000, 2);
  EXPECT_THAT(
      Faults(FitY(access(5000, 1).columns), fresh.columns, {.loss = fresh.true_loss + 0.08}),
      IsEmpty());
}

TEST(PairsOfCategories, ThatWereNeverSeenGetWideAnswers) {
  const auto cells = [](size_t rows, uint64_t seed, size_t first, size_t count) {
    return messy::Tabulate(rows, seed,
                           [=](size_t /*row*/, Random& random) {
                             const size_t a = random.Below(25);
                             const size_t b = (a + first + random.Below(count)) % 25;
                             return Observation{
                                 {{"a", "a" + std::to_string(a)}, {"b", "b" + std::to_string(b)}},
                                 messy::Normal(1.5 * Random(a, b).Normal(), 0.5, random)};
                           })
        .columns;
  };
  EXPECT_GT(synthetic::Coverage90(*FitY(cells(3000, 1, 0, 15)).model, cells(2000, 2, 15, 10)),
            0.83);
}

}  // namespace
}  // namespace gpserve
