#pragma once

#include "core/fit/fit.h"

namespace gpserve {

// The stored model, apart from the names and styles of its table's columns.
inline Record Learned(const Fitted& fitted) {
  Record record = fitted.model->Save();
  record.children.erase("reading");
  return record;
}

}  // namespace gpserve
