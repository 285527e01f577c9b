#include "client/output/model_parts.h"

#include <map>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "client/messages.h"
#include "client/output/sheet.h"

namespace gpserve::client {
namespace {

// The API's keys are paths of such names, joined by dots.
std::string PlainWords(const std::string& name) {
  static const std::map<std::string, std::string> words = {
      {"centre", "mean"},
      {"classes", "class probabilities"},
      {"experts", "clusters"},
      {"features_heeded", "features used"},
      {"gate", "choice of cluster"},
      {"gp", "GP"},
      {"lower", "lower cluster"},
      {"marginal", "shape of the target"},
      {"masses", "point masses"},
      {"monotone", "monotone columns"},
      {"monotone_trees", "boosted model"},
      {"order", "smoothness"},
      {"regression", "mean and errors"},
      {"residual shape", "shape of the errors"},
      {"residual", "errors"},
      {"robust", "heavy-tailed model"},
      {"screened", "GP of a few columns"},
      {"shape", "shape of the target"},
      {"structure", "additive model"},
      {"timeless", "GP without the time"},
      {"upper", "upper cluster"}};
  const auto found = words.find(name);
  return found == words.end() ? absl::StrReplaceAll(name, {{"_", " "}}) : found->second;
}

using Path = std::vector<std::string>;
using Values = std::map<std::string, double>;

std::string About(Path part, const std::string& text) {
  for (std::string& name : part) name = PlainWords(name);
  return part.empty() ? text : absl::StrJoin(part, ", ") + ": " + text;
}

std::map<Path, Values> ValuesByPart(const v1::ModelInfo& model) {
  std::map<Path, Values> parts;
  for (const auto& [key, value] : model.hyperparameters()) {
    Path path = absl::StrSplit(key, '.');
    // A member of the stack has these in front of its name.
    if (path.front() == "weight" || path.front() == "widening")
      std::swap(path.front(), path.back());
    const std::string name = path.back();
    path.pop_back();
    parts[path][name] = value;
  }
  return parts;
}

}  // namespace

std::vector<std::string> TreesOfParts(const v1::ModelInfo& model) {
  std::vector<std::string> lines;
  for (const auto& [part, values] : ValuesByPart(model)) {
    Path path = part;
    path.insert(path.end(), {"trees", "weight"});
    const auto weight = model.hyperparameters().find(absl::StrJoin(path, "."));
    if (!values.contains("trees") || weight == model.hyperparameters().end()) continue;
    const bool monotone = !part.empty() && part.back() == "monotone";
    lines.push_back(About(
        part, fmt::format("{:.0f}, with {:.0f}% of the weight beside the {}", values.at("trees"),
                          100 * weight->second, monotone ? "splines" : "GP")));
  }
  return lines;
}

std::vector<std::string> PlansOfParts(const v1::ModelInfo& model) {
  std::vector<std::string> lines;
  for (const auto& [part, steps] :
       std::map<std::string, std::string>(model.recipe().begin(), model.recipe().end()))
    lines.push_back(About({part}, steps));
  return lines;
}

std::vector<std::string> HyperparametersOfParts(const v1::ModelInfo& model) {
  const auto append = [](std::string* text, const Values::value_type& entry) {
    *text += PlainWords(entry.first) + ' ' + Rounded(entry.second);
  };
  std::vector<std::string> lines;
  for (auto& [part, values] : ValuesByPart(model)) {
    values.erase("trees");  // which have lines of their own
    if (values.empty() || (!part.empty() && part.back() == "trees")) continue;
    lines.push_back(
        About(part.empty() ? Path{"main model"} : part, absl::StrJoin(values, ", ", append)));
  }
  return lines;
}

}  // namespace gpserve::client
