#pragma once

#include <memory>
#include <optional>

#include "core/joint/chain.h"
#include "core/reading/reading.h"

namespace gpserve {

// The model that users hold. It reads each table as the training table was read, and then asks the
// chain, which may have just one link. `history` is that of an updatable one, as it is stored.
std::shared_ptr<const Model> WithReading(Chain chain, std::optional<Reading> reading,
                                         std::optional<Record> history);

}  // namespace gpserve
