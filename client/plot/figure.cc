#include "client/plot/figure.h"

#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <iterator>
#include <memory>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "client/file.h"
#include "client/messages.h"

namespace gpserve::client {
namespace {

constexpr int kCommandNotFound = 127;
constexpr double kSecondsInADay = 86'400;
constexpr size_t kLongestTic = 28;  // bytes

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
  return fmt::format(
      "set terminal {} noenhanced size 960,560 font \"sans,13\" background \"white\"{}",
      png ? "pngcairo" : "svg", kPictureStyle);
}

// Returns what it prints. It would not notice a full disk, so it writes no file itself.
std::string RunGnuplot(const std::string& script) {
  const std::unique_ptr<FILE, int (*)(FILE*)> input(fdopen(memfd_create("script", 0), "w"),
                                                    std::fclose);
  if (input == nullptr ||
      std::fwrite(script.data(), 1, script.size(), input.get()) != script.size() ||
      std::fflush(input.get()) != 0)
    throw Failure("cannot start gnuplot: {}", std::strerror(errno));
  // Given a file by name, gnuplot stops at the first error. On bare input it would carry on.
  FILE* gnuplot = popen(
      fmt::format("LC_ALL=C.UTF-8 exec gnuplot --default-settings /dev/fd/{}", fileno(input.get()))
          .c_str(),
      "r");
  if (gnuplot == nullptr) throw Failure("cannot start gnuplot: {}", std::strerror(errno));
  std::string output;
  for (int byte = 0; (byte = std::fgetc(gnuplot)) != EOF;) output += static_cast<char>(byte);
  const int status = pclose(gnuplot);
  if (WEXITSTATUS(status) == kCommandNotFound)
    throw Failure("plots need gnuplot; on Debian, install the package gnuplot-nox");
  if (status != 0) throw Failure("gnuplot could not draw this");
  return output;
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

void Figure::SetBoxWidth(double width) {
  Set(fmt::format("boxwidth {:.16e}", UnitOf("x") * width));
}

double Figure::UnitOf(std::string_view axis) const {
  return std::ranges::count(axes_of_dates_, axis) > 0 ? kSecondsInADay : 1;
}

void Figure::Span(std::string_view axis, const Numbers& values) {
  // With an exponent, gnuplot does not take a large number for an integer that overflows.
  const double unit = UnitOf(axis);
  Set(fmt::format("{}range [{:.16e}:{:.16e}]", axis, unit * values.front(), unit * values.back()));
}

void Figure::UseDates(std::string_view axis, const Numbers& values) {
  const double span = values.back() - values.front();
  // Up to a span of so many days: a format, and the seconds between tics, which gnuplot rounds to
  // the calendar.
  constexpr double kMonth = 30.4375;
  constexpr double kYear = 365.25;
  const auto every = [&](double days) {
    return kSecondsInADay * days * std::ceil(span / days / 7);
  };
  axes_of_dates_.emplace_back(axis);
  const auto [format, step] = span > 4 * kYear    ? std::pair("%Y", every(kYear))
                              : span > 4 * kMonth ? std::pair("%Y-%m", every(kMonth))
                              : span > 3          ? std::pair("%Y-%m-%d", every(1))
                                                  : std::pair("%m-%d %H:%M", every(1.0 / 96));
  Set(fmt::format("{}tics time {:.16e} format '{}'", axis, step, format));
  script_ += fmt::format("unset m{}tics\n", axis);
}

void Figure::UseCategories(std::string_view axis, const std::vector<std::string>& names) {
  std::vector<std::string> tics;
  size_t letters = 0;
  for (const std::string& name : names) {
    // A tic's label is a format.
    tics.push_back(fmt::format(
        "{} {}",
        Literal(absl::StrReplaceAll(std::string(FirstBytes(name, kLongestTic)), {{"%", "%%"}})),
        tics.size()));
    letters = std::max(letters, name.size());
  }
  const bool crowded = axis == "x" && !in_characters() && letters * names.size() > 80;
  Set(fmt::format("{}tics ({}){}", axis, absl::StrJoin(tics, ", "),
                  crowded ? " rotate by 30 right" : ""));
  Span(axis, {-0.5, static_cast<double>(names.size()) - 0.5});
}

void Figure::UseLogarithms(std::string_view axis, double knee, const Numbers& values) {
  Set(fmt::format("nonlinear {0} via asinh({0} / {1:.16e}) inverse {1:.16e} * sinh({0})", axis,
                  knee));
  const double reach = std::max(-values.front(), values.back());
  const int first = static_cast<int>(std::floor(std::log10(knee)));
  const int last = static_cast<int>(std::log10(reach) + 1);
  std::vector<std::string> tics = {"0"};
  for (int power = first; power <= last; power += 1 + ((last - first) / 10)) {
    for (const double leading : last - first > 4 ? Numbers{1} : Numbers{1, 3}) {
      const double tic = leading * std::pow(10, power);
      if (tic >= knee / 2) tics.push_back(fmt::format("{0:.6e}, -{0:.6e}", tic));
    }
  }
  Set(fmt::format("{}tics ({})", axis, absl::StrJoin(tics, ", ")));
}

void Figure::Add(const std::vector<Numbers>& columns, std::string_view style,
                 std::string_view title, std::string_view axes) {
  if (columns.front().empty()) return;
  for (size_t row = 0; row < columns.front().size(); ++row) {
    for (size_t k = 0; k < columns.size(); ++k) {
      const double unit = k < axes.size() ? UnitOf(axes.substr(k, 1)) : 1;
      fmt::format_to(std::back_inserter(data_), "{} ", unit * columns[k].at(row));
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
  if (in_characters()) return Print(RunGnuplot(script) + '\n');  // It leaves its last line open.
  const std::string picture = RunGnuplot(script);
  OutputFile file(path_, Readers::kUsual);
  file.Write(picture);
  file.Commit();
}

}  // namespace gpserve::client
