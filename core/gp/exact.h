#pragma once

#include "core/gp/process.h"

namespace gpserve {

// The GP whose anchors are its own rows, which must outlive it. Working with I + sqrt(lambda) K
// sqrt(lambda) needs no whitening, and a tenth of the arithmetic of a Design with those anchors. It
// is fitted in double precision, and expands into the arithmetic given, if that suffices.
std::unique_ptr<Process> ExactProcess(Covariance covariance, Arithmetic arithmetic, Features x,
                                      Job& job);

}  // namespace gpserve
