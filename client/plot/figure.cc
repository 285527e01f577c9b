#include "client/plot/figure.h"

#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <csignal>
#include <cstdio>
#include <filesystem>
#include <iterator>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "client/file.h"
#include "client/messages.h"

namespace gpserve::client {
namespace {

constexpr int kCommandNotFound = 127;

constexpr std::string_view kPictureStyle = R"(
set border 3 front linecolor rgb "#555555"
set tics out nomirror textcolor rgb "#333333"
set key below center Left reverse samplen 2 height 1
)";

// A string in which gnuplot finds no quote, backquote, macro or line end, whatever the bytes.
std::string OctalEscaped(std::string_view bytes) {
  std::string escaped = "\"";
  for (const unsigned char byte : bytes) escaped += fmt::format("\\{:03o}", byte);
  return escaped + '"';
}

std::string Literal(std::string_view text) { return OctalEscaped(Printable(text)); }

std::string CharacterTerminal() {
  winsize window = {};
  ioctl(STDOUT_FILENO, TIOCGWINSZ, &window);
  return fmt::format("set terminal dumb noenhanced nofeed size {},28 {}\n{}",
                     window.ws_col == 0 ? 100 : std::clamp<int>(window.ws_col - 1, 40, 120),
                     isatty(STDOUT_FILENO) != 0 ? "ansi256" : "mono",
                     "set tics nomirror scale 0\nset key below width 2\n");
}

std::string FileTerminal(const std::string& path) {
  const bool png = absl::EndsWithIgnoreCase(path, ".png");
  if (!png && !absl::EndsWithIgnoreCase(path, ".svg")) {
    throw Failure("cannot tell what to write to {}; end the name with .png or .svg", path);
  }
  // gnuplot would run a name that starts with '|'. An absolute path never does.
  return fmt::format(
      "set terminal {} noenhanced size 960,560 font \"sans,13\" background \"white\"\n"
      "set output {}{}",
      png ? "pngcairo" : "svg", OctalEscaped(std::filesystem::absolute(path).string()),
      kPictureStyle);
}

}  // namespace

Figure::Figure(std::string path)
    : path_(std::move(path)),
      script_("set encoding utf8\n" +
              (in_characters() ? CharacterTerminal() : FileTerminal(path_))) {}

void Figure::Label(std::string_view title, std::string_view x, std::string_view y) {
  Set("title " + Literal(title));
  Set("xlabel " + Literal(x));
  if (!in_characters()) Set("ylabel " + Literal(y));  // Characters cannot be turned on their side.
}

void Figure::Set(std::string_view setting) { script_ += fmt::format("set {}\n", setting); }

void Figure::Span(std::string_view axis, const Numbers& values) {
  // With an exponent, gnuplot does not take a large number for an integer that overflows.
  const double unit = axis == "x" ? x_unit_ : 1;
  Set(fmt::format("{}range [{:.16e}:{:.16e}]", axis, unit * values.front(), unit * values.back()));
}

void Figure::UseDates(double span) {
  // Up to a span of so many days: a format, and the seconds between tics, which gnuplot rounds to
  // the calendar.
  constexpr double kDay = 86'400;
  constexpr double kMonth = 30.4375;
  constexpr double kYear = 365.25;
  const auto every = [&](double days) { return kDay * days * std::ceil(span / days / 7); };
  x_unit_ = kDay;
  const auto [format, step] = span > 4 * kYear    ? std::pair("%Y", every(kYear))
                              : span > 4 * kMonth ? std::pair("%Y-%m", every(kMonth))
                              : span > 3          ? std::pair("%Y-%m-%d", every(1))
                                                  : std::pair("%m-%d %H:%M", every(1.0 / 96));
  Set(fmt::format("xtics time {:.16e} format '{}'", step, format));
  script_ += "unset mxtics\n";
}

void Figure::Add(const std::vector<Numbers>& columns, std::string_view style,
                 std::string_view title) {
  if (columns.front().empty()) return;
  for (size_t row = 0; row < columns.front().size(); ++row) {
    for (const Numbers& column : columns) {
      fmt::format_to(std::back_inserter(data_), "{} ",
                     column.at(row) * (&column == &columns.front() ? x_unit_ : 1));
    }
    data_.back() = '\n';
  }
  data_ += "end\n";
  std::string fields = "1";
  for (size_t field = 2; field <= columns.size(); ++field) fields += fmt::format(":{}", field);
  layers_.push_back(fmt::format("'-' using {} with {} title {}", fields, style, Literal(title)));
}

void Figure::AddShading(const std::vector<Numbers>& pixels, std::string_view meaning) {
  if (!in_characters()) {
    Set("palette defined (0 '#ffffff', 0.2 '#d6e6f4', 0.6 '#6baed6', 1 '#2171b5')");
    Set("cblabel " + Literal(meaning));
    Span("cb", {0, 1});
    return Add(pixels, "image");
  }
  for (const auto& [floor, mark] : {std::pair(0.1, '.'), {0.35, ':'}, {0.6, '+'}, {0.85, '#'}}) {
    std::vector<Numbers> points(2);
    for (size_t i = 0; i < pixels[2].size(); ++i) {
      if (pixels[2][i] < floor) continue;
      points[0].push_back(pixels[0][i]);
      points[1].push_back(pixels[1][i]);
    }
    Add(points, fmt::format("points pointtype '{}'", mark), fmt::format("over {}", floor));
  }
}

void Figure::Draw() const {
  const std::string script = script_ + "plot " + absl::StrJoin(layers_, ", ") + '\n' + data_;
  std::signal(SIGPIPE, SIG_IGN);  // If gnuplot ends early, its exit status says why.
  // Given a file by name, gnuplot stops at the first error. On bare input it would carry on.
  FILE* gnuplot = popen("LC_ALL=C.UTF-8 exec gnuplot --default-settings /dev/stdin", "w");
  if (gnuplot == nullptr) throw Failure("cannot start gnuplot");
  std::fwrite(script.data(), 1, script.size(), gnuplot);
  const int status = pclose(gnuplot);
  if (WEXITSTATUS(status) == kCommandNotFound) {
    throw Failure("plots need gnuplot; on Debian, install the package gnuplot-nox");
  }
  if (status != 0) throw Failure("gnuplot could not draw {}", in_characters() ? "this" : path_);
  if (in_characters()) Print("\n");  // gnuplot leaves its last line open.
}

}  // namespace gpserve::client
