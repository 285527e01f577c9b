#pragma once

// Every kernel that the options can name, in the order of their numbers in gpserve.proto. Each name
// gives an enumerator, such as Kernel::kSe, and a function in core/kernel/, such as SeKernel.
#define GPSERVE_FOR_EACH_KERNEL(X) \
  X(Adaptive)                      \
  X(Se)                            \
  X(Matern52)                      \
  X(Matern32)                      \
  X(Matern12)                      \
  X(Rq)
