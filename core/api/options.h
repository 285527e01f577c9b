#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/api/kernel_list.h"

// gpserve.proto explains each option. Every enumerator has the number that it has there.
namespace gpserve {

enum class Task : uint8_t { kAuto, kClassify, kDensity, kRegress };
#define GPSERVE_ENUMERATOR(name) k##name,
enum class Kernel : uint8_t { kAuto, GPSERVE_FOR_EACH_KERNEL(GPSERVE_ENUMERATOR) };
#undef GPSERVE_ENUMERATOR
enum class Hyper : uint8_t { kAuto, kMode, kQuadrature, kSampled };
enum class Inference : uint8_t { kAuto, kEp, kLaplace, kMcmc, kExact };
enum class Inputs : uint8_t { kAuto, kStandard, kPower, kCdf };
enum class Link : uint8_t { kAuto, kProbit, kLogit, kSoftmax };
enum class Family : uint8_t { kAuto, kLogistic, kLatent };
enum class Form : uint8_t { kAuto, kStretched, kCompact, kDirect };
enum class Base : uint8_t { kAuto, kStacked, kStudent, kNormal, kUniform, kRegression };
enum class Tails : uint8_t { kAuto, kFree, kMonotone };
enum class Mean : uint8_t { kAuto, kConstant, kLinear };
enum class Trees : uint8_t { kAuto, kOn, kOff };
enum class Effort : uint8_t { kAuto, kLow, kDefault, kHigh };
enum class Direction : uint8_t { kUp = 1, kDown };

struct Cycle {
  std::string column;
  double period = 0;
};

// The default of every member means automatic.
struct FitOptions {
  Task task = Task::kAuto;
  std::vector<std::string> ignore = {};
  std::vector<std::string> categorical = {};
  std::map<std::string, double> periodic = {};
  std::string weight = {};
  std::optional<double> lower_bound = {};
  std::optional<double> upper_bound = {};
  uint64_t seed = 0;
  double time_budget_seconds = 0;
  size_t anchors = 0;

  Kernel kernel = Kernel::kAuto;
  double length_scale = 0;
  double amplitude = 0;
  Hyper hyper = Hyper::kAuto;
  Inference inference = Inference::kAuto;
  Inputs inputs = Inputs::kAuto;
  Link link = Link::kAuto;
  Family family = Family::kAuto;
  Form form = Form::kAuto;
  Base base = Base::kAuto;
  std::optional<double> base_location = {};
  double base_scale = 0;
  Tails tails = Tails::kAuto;
  Mean mean = Mean::kAuto;
  std::string count = {};
  Trees trees = Trees::kAuto;
  std::vector<Cycle> cycles = {};
  std::vector<std::string> dates = {};
  std::string time = {};
  std::string group = {};
  std::string exposure = {};
  std::string censored = {};
  bool updatable = false;
  // Automatic anchors grow no further, since a fit takes time and a model takes memory as their
  // square. A fit lowers it to stay within its own memory.
  size_t most_anchors = 2048;
  std::vector<std::string> groups = {};
  std::vector<std::string> text = {};
  Effort effort = Effort::kAuto;
  std::map<std::string, Direction> monotone = {};
  std::string monotone_label = {};

  // All that `group` and `groups` name, in order of their names. Together they name a row's group.
  std::vector<std::string> GroupColumns() const {
    std::set<std::string> names(groups.begin(), groups.end());
    names.insert(group);
    names.erase("");
    return {names.begin(), names.end()};
  }
  bool NamesGroups(const std::string& column) const {
    return !column.empty() && (column == group || std::ranges::count(groups, column) > 0);
  }

  // All that `periodic` and `cycles` give a column.
  std::vector<double> PeriodsOf(const std::string& column) const {
    std::vector<double> periods;
    if (periodic.contains(column)) periods.push_back(periodic.at(column));
    for (const auto& [name, period] : cycles) {
      if (name == column && std::ranges::count(periods, period) == 0) periods.push_back(period);
    }
    return periods;
  }
};

}  // namespace gpserve
