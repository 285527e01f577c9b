// What the server's threads share. tests/sanitize also runs this under ThreadSanitizer.

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <filesystem>
#include <functional>
#include <latch>
#include <memory>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include "gtest/gtest.h"
#include "server/base/budget.h"
#include "server/base/failure.h"
#include "server/base/lru_cache.h"
#include "server/runtime/catalog.h"
#include "server/runtime/fit_queue.h"
#include "server/store/store.h"

namespace gpserve::server {
namespace {

constexpr int kThreads = 6;

void Race(int rounds, const std::function<void(int thread, int round)>& step) {
  std::latch start(kThreads);
  std::vector<std::jthread> threads;
  for (int thread = 0; thread < kThreads; ++thread) {
    threads.emplace_back([&, thread] {
      start.arrive_and_wait();
      for (int round = 0; round < rounds; ++round) step(thread, round);
    });
  }
}

bool KeepGoing(const Progress& /*progress*/) { return true; }

TEST(Budget, TellsABusyMomentFromAHopelessRequest) {
  Budget budget(10, "units");
  Lease first(budget);
  Lease second(budget);
  ASSERT_TRUE(first.Grow(8).ok());
  EXPECT_EQ(ReasonOf(second.Grow(3)), "OVERLOADED");
  EXPECT_EQ(ReasonOf(first.Grow(3)), "LIMIT_EXCEEDED");
  EXPECT_EQ(ReasonOf(first.Grow(SIZE_MAX)), "LIMIT_EXCEEDED");
  EXPECT_TRUE(second.Grow(2).ok());
}

TEST(Budget, IsNeverOverdrawn) {
  Budget budget(10, "units");
  std::atomic<int> held = 0;
  Race(5'000, [&](int thread, int) {
    Lease lease(budget);
    if (!lease.Grow(thread + 1).ok()) return;
    EXPECT_LE(held += thread + 1, 10);
    held -= thread + 1;
  });
  EXPECT_EQ(budget.used(), 0);
}

TEST(LruCache, KeepsToItsLimitsAndNeverMixesValues) {
  LruCache<int, int> cache({.count = 4, .bytes = 20});
  Race(5'000, [&](int thread, int round) {
    const int key = (thread + round * 7) % 11;
    if (const auto value = cache.Find(key)) {
      EXPECT_EQ(*value, key);
      if (round % 3 == 0) cache.Erase(key);
    } else {
      cache.Insert(key, std::make_shared<int>(key), key);
    }
    EXPECT_LE(cache.size().count, 4);
    EXPECT_LE(cache.size().bytes, 20);
  });
  for (int key = 0; key < 11; ++key) cache.Erase(key);
  EXPECT_EQ(cache.size().bytes, 0);
}

TEST(FitQueue, RunsEveryJobButOnlyAFewAtOnceAndSharesOutTheMachine) {
  FitQueue queue({.running = 2, .waiting = kThreads, .threads = 6, .memory_bytes = 100});
  std::atomic<int> running = 0;
  std::atomic<int> finished = 0;
  const auto job = [&](const FitResources& resources) {
    EXPECT_LE(++running, 2);
    EXPECT_EQ(resources.threads, 3);
    EXPECT_EQ(resources.memory_bytes, 50);
    std::this_thread::yield();
    --running;
    ++finished;
    return absl::OkStatus();
  };
  Race(30, [&](int, int) { EXPECT_TRUE(queue.Run(job, KeepGoing).ok()); });
  EXPECT_EQ(finished, 30 * kThreads);
}

TEST(FitQueue, AWatcherSeesProgressAndCancels) {
  FitQueue queue({.running = 3});
  const auto endless = [](const FitResources& resources) {
    while (resources.progress(0.5, "working")) std::this_thread::yield();
    return absl::CancelledError();
  };
  const auto until_working = [](const Progress& progress) { return progress.stage != "working"; };
  Race(3, [&](int, int) { EXPECT_TRUE(absl::IsCancelled(queue.Run(endless, until_working))); });
  EXPECT_EQ(queue.running() + queue.waiting(), 0);
}

TEST(FitQueue, AJobThatThrowsGivesUpItsTurn) {
  FitQueue queue({});
  const auto job = [](const FitResources&) -> absl::Status { throw std::runtime_error("thrown"); };
  EXPECT_THROW(queue.Run(job, KeepGoing).IgnoreError(), std::runtime_error);
  EXPECT_EQ(queue.running(), 0);
}

TEST(Model, AnswersManyThreadsAtOnceAfterAFitOnSeveral) {
  Column x{.name = "x"};
  Column real{.name = "y"};
  Column label{.name = "y"};
  for (int row = 0; row < 1'500; ++row) {
    x.numbers.push_back(std::sin(row));
    real.numbers.push_back(std::sin(row) + 0.3 * std::cos(row * row));
    label.text.push_back(std::to_string(std::lround(real.numbers.back())));
  }
  const auto fit = [&](const Column& y) {
    return Fit(Table::Create({x, y}).value(), "y", {.anchors = 32}, {.threads = 3}).value().model;
  };
  const auto density = fit(real);
  const auto classifier = fit(label);
  const Table rows = Table::Create({{.name = "x", .numbers = {-0.5, 0.5}}}).value();
  const auto answers = [&] {
    return std::pair(density->ConditionalDensity(rows, {}).value().mean,
                     classifier->PredictProba(rows, {}).value().classes.front().probability);
  };
  const auto alone = answers();
  Race(20, [&](int, int) { EXPECT_EQ(answers(), alone); });
}

TEST(Catalog, AWriterAlwaysSeesItsOwnVersionOrALaterOne) {
  const std::string folder = testing::TempDir() + "gpserve-catalog-" + std::to_string(getpid());
  Store store(folder);
  ASSERT_TRUE(store.Prepare(/*read_only=*/false).ok());
  Catalog catalog(store);
  Race(10, [&](int thread, int) {
    uint32_t added = 0;
    const auto add = [&](Editor& editor) {
      added = editor.Add("bytes", "").value();
      if (thread % 2 == 0) catalog.Record("m", editor.inventory());
      return absl::OkStatus();
    };
    EXPECT_TRUE(store.Edit("m", add).ok());
    EXPECT_TRUE((thread % 2 == 0 ? catalog.Refresh(nullptr) : catalog.Look("m")).ok());
    EXPECT_GE(catalog.Resolve({.name = "m"}).value(), added);
    EXPECT_EQ(catalog.Resolve({.name = "m", .version = added}).value(), added);
    EXPECT_EQ(ReasonOf(catalog.Resolve({.name = "absent"}).status()), "MODEL_NOT_FOUND");
  });
  EXPECT_EQ(store.List("m")->versions.size(), 10 * kThreads);
  std::filesystem::remove_all(folder);
}

TEST(Catalog, ASlowRefreshBlocksNobodyAndUndoesNothing) {
  const std::string folder = testing::TempDir() + "gpserve-refresh-" + std::to_string(getpid());
  Store store(folder);
  ASSERT_TRUE(store.Prepare(/*read_only=*/false).ok());
  Catalog catalog(store);
  const auto add = [&](Editor& editor) {
    absl::Status added = editor.Add("bytes", "").status();
    catalog.Record("m", editor.inventory());
    return added;
  };
  ASSERT_TRUE(store.Edit("m", add).ok());
  const auto meanwhile = [&](const std::string& name, const Inventory&, const Inventory&) {
    EXPECT_EQ(catalog.Resolve({.name = name}).value(), 1);
    return store.Edit(name, add);
  };
  ASSERT_TRUE(catalog.Refresh(meanwhile).ok());
  EXPECT_EQ(catalog.Resolve({.name = "m"}).value(), 2);
  std::filesystem::remove_all(folder);
}

}  // namespace
}  // namespace gpserve::server
