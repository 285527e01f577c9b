#pragma once

#include <memory>
#include <optional>
#include <string>

#include "core/insight/predictive.h"
#include "core/reading/reading.h"

namespace gpserve {

// The model that users hold. It reads each table as the training table was read, and then asks
// `inner`. `history` is that of an updatable one, as it is stored.
std::shared_ptr<const Model> WithReading(std::shared_ptr<const Predictive> inner,
                                         const std::string& target, std::optional<Reading> reading,
                                         std::optional<Record> history);

}  // namespace gpserve
