// How core shares OpenBLAS with the rest of its process.
#include "core/api/blas.h"

#include <cblas.h>
#include <gtest/gtest.h>

#include <atomic>
#include <latch>
#include <list>
#include <semaphore>
#include <stdexcept>
#include <thread>

#include "core/fit/fit.h"
#include "core/math/matrix.h"

namespace gpserve {
namespace {

// Many tests call beneath the entry points, without a turn, so this program sees to it itself.
class OneBlasThread : public testing::Environment {
 public:
  void SetUp() override { openblas_set_num_threads(1); }
};
const auto* const kOneBlasThread = testing::AddGlobalTestEnvironment(new OneBlasThread);

class ThreadedHost : public testing::Test {
 protected:
  static constexpr int kThreads = 3;

  void SetUp() override { openblas_set_num_threads(kThreads); }
  void TearDown() override { openblas_set_num_threads(1); }
};

// Another thread, which holds a turn for as long as this lives.
class Holder {
 public:
  Holder() { holding_.acquire(); }
  ~Holder() { done_.release(); }

 private:
  std::binary_semaphore holding_{0};
  std::binary_semaphore done_{0};
  std::jthread thread_{[this] {
    const BlasTurn turn;
    holding_.release();
    done_.acquire();
  }};
};

TEST_F(ThreadedHost, GetsItsThreadsBackWhenTheLastTurnEnds) {
  std::list<Holder> others(2);
  EXPECT_EQ(openblas_get_num_threads(), 1);
  others.pop_front();
  EXPECT_EQ(openblas_get_num_threads(), 1);
  others.pop_front();
  EXPECT_EQ(openblas_get_num_threads(), kThreads);
}

TEST_F(ThreadedHost, KeepsItsThreadsThroughAFitAndAPrediction) {
  const Table rows =
      *Table::Create({{.name = "x", .numbers = {1, 2, 3, 4, 5, 6}},
                      {.name = "y", .text = {"no", "no", "no", "yes", "yes", "yes"}}});
  const absl::StatusOr<Fitted> fitted = Fit(rows, "y");
  ASSERT_TRUE(fitted.ok());
  EXPECT_EQ(openblas_get_num_threads(), kThreads);
  EXPECT_TRUE(fitted->model->PredictProba(rows, {}).ok());
  EXPECT_EQ(openblas_get_num_threads(), kThreads);
}

TEST(BlasTurns, AThreadThatWaitsForOneCanGiveUp) {
  std::list<Holder> others(BlasTurn::Count());
  const auto give_up = [] { throw std::runtime_error("too late"); };
  EXPECT_THROW(BlasTurn{give_up}, std::runtime_error);
  others.pop_front();
  const BlasTurn last(give_up);
  EXPECT_NO_THROW(BlasTurn{give_up}) << "it has one already";
}

TEST(BlasTurns, WorkersLeaveSomeForCallers) {
  std::list<Holder> others(BlasTurn::Count() * 3 / 4);
  EXPECT_FALSE(BlasTurn(std::try_to_lock));
  others.pop_front();
  EXPECT_TRUE(BlasTurn(std::try_to_lock));
}

TEST(BlasTurns, AnyNumberOfThreadsMayMultiply) {
  const int threads = 3 * BlasTurn::Count();
  const Matrix ones = Matrix::Ones(150, 150);
  std::latch start(threads);
  std::atomic<int> inside = 0;
  std::list<std::jthread> callers;
  for (int i = 0; i < threads; ++i) {
    callers.emplace_back([&] {
      start.arrive_and_wait();
      const BlasTurn turn;
      EXPECT_LE(++inside, BlasTurn::Count());
      std::this_thread::yield();
      EXPECT_EQ(Matrix(ones * ones).minCoeff(), 150);
      --inside;
    });
  }
}

}  // namespace
}  // namespace gpserve
