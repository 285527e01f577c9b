#pragma once

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <string>
#include <string_view>

#include "client/messages.h"

namespace gpserve::client {

// One line of standard error that is redrawn, and erased at the end. Only a terminal gets it.
class ProgressBar {
 public:
  ProgressBar() = default;
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() { Draw(""); }

  void Show(double fraction, std::string_view stage) const {
    const std::string filled(static_cast<size_t>(std::clamp(fraction, 0.0, 1.0) * kWidth), '#');
    Draw(
        fmt::format("[{:.<{}}] {:3.0f}% {:.40}", filled, kWidth, 100 * fraction, Printable(stage)));
  }

 private:
  static constexpr int kWidth = 30;

  void Draw(const std::string& line) const {
    if (on_terminal_) std::fprintf(stderr, "\x1b[K%s\r", line.c_str());
  }

  bool on_terminal_ = isatty(STDERR_FILENO) != 0;
};

}  // namespace gpserve::client
