#pragma once

#include "core/math/job.h"
#include "core/math/matrix.h"

namespace gpserve {

struct Eigensystem {
  Vector values;   // largest first, and none negative
  Matrix vectors;  // one in each row
};

// Decomposes a positive semi-definite matrix, in single precision.
Eigensystem Decompose(const Matrix& a, Job& job = Job::Inline());

}  // namespace gpserve
