#include "server/blas_kernels.h"

#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <string>
#include <system_error>
#include <vector>

#include "core/api/blas.h"

namespace gpserve::server {

void RestartForBetterBlasKernels(char** argv) {
  const std::string variable = "OPENBLAS_CORETYPE";
  const std::string_view kernels = BetterBlasKernels();
  if (kernels.empty() || std::getenv(variable.c_str()) != nullptr) return;

  std::string choice = variable + '=' + std::string(kernels);
  std::vector<char*> environment = {choice.data()};
  for (char* const* entry = environ; *entry != nullptr; ++entry) environment.push_back(*entry);
  environment.push_back(nullptr);

  // Running the link itself would rename the process "exe".
  std::error_code error;
  const std::filesystem::path program = std::filesystem::read_symlink("/proc/self/exe", error);
  if (!error) execve(program.c_str(), argv, environment.data());
}

}  // namespace gpserve::server
