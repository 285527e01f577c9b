#pragma once

#include <mutex>
#include <string_view>

#include "absl/functional/function_ref.h"

namespace gpserve {

// A thread's turn to call BLAS. Every entry point of core takes one, and so does each of a fit's
// workers. OpenBLAS is shared by the whole process, so turns see to two things:
//
// - It ends the process when it runs out of buffers. There are fewer turns than those.
// - Core splits its work itself. OpenBLAS has one thread for as long as any turn is held, and
//   then gets back the number that it had.
//
// A thread that holds a turn takes another for nothing.
class BlasTurn {
 public:
  // Waits for a turn. Meanwhile it calls `check` a hundred times a second, which may throw.
  explicit BlasTurn(absl::FunctionRef<void()> check = [] {});
  // For a worker, which a fit can do without: takes a turn only if plenty are left.
  explicit BlasTurn(std::try_to_lock_t);
  ~BlasTurn();
  BlasTurn(const BlasTurn&) = delete;
  BlasTurn& operator=(const BlasTurn&) = delete;

  explicit operator bool() const { return held_; }

  // How many threads may hold one at once.
  static int Count();

 private:
  bool held_ = true;
};

// OpenBLAS goes by the processor's model number, and takes one that it does not know for a
// Pentium 4, which makes products five times slower. If it has done so, this is the value of
// OPENBLAS_CORETYPE that the process should have been started with. Otherwise it is empty.
std::string_view BetterBlasKernels();

}  // namespace gpserve
