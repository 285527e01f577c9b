#pragma once

#include "core/data/record_reader.h"
#include "core/math/matrix.h"

namespace gpserve {

// Gives each row what Boost's trees do: a centre, the log odds, or a logit for each class. Unlike a
// GP, it does not say how sure it is. A row gets the same bits alone as in a batch.
class Scorer {
 public:
  virtual ~Scorer() = default;

  virtual Matrix At(Features x) const = 0;
  // The record's text "kind" names the class.
  virtual Record Save() const = 0;
};

}  // namespace gpserve
