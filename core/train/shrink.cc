#include "core/train/shrink.h"

#include <algorithm>
#include <array>

namespace gpserve {
namespace {

constexpr std::array<Index, 6> kSizes = {128, 96, 64, 48, 32, 24};
constexpr double kBearableLoss = 0.005;  // nats for each row

}  // namespace

void ShrinkForSampling(Index most, absl::FunctionRef<double(Index)> fit) {
  const double full = fit(most);
  Index kept = most;
  for (const Index size : kSizes) {
    if (size >= kept) continue;
    if (fit(size) < full - kBearableLoss) {
      fit(kept);
      return;
    }
    kept = size;
  }
}

}  // namespace gpserve
