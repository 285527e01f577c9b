#pragma once

namespace gpserve::server {

// OpenBLAS chooses its kernels as it is loaded, and only the environment can overrule it. So if it
// chose badly, this starts the program again, in the same process, with a better choice. Call it
// first. If it returns, the program goes on with the kernels that it has.
void RestartForBetterBlasKernels(char** argv);

}  // namespace gpserve::server
