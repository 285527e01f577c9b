#include "files/header.h"

#include <algorithm>

#include "core/text/spelling.h"
#include "fmt/format.h"

namespace gpserve::files {

Header::Header(Cells written, const std::vector<std::string>& expected)
    : written_(std::move(written)), names_(written_) {
  const std::set<std::string> taken(written_.begin(), written_.end());
  std::set<std::string> known;
  for (const std::string& name : expected) known.insert(Folded(name));
  std::map<std::string, size_t> repeats;
  for (size_t index = 0; index < size(); ++index) {
    const std::string& own = written_[index];
    std::string& name = names_[index];
    if (own.empty()) continue;
    while (by_name_.contains(name) || (name != own && taken.contains(name)))
      name = fmt::format("{}.{}", own, ++repeats[own]);
    if (name != own && known.contains(Folded(own)) && !known.contains(Folded(name)))
      ambiguous_.insert(by_name_[own]);
    by_name_[name] = index;
    by_folded_.emplace(Folded(name), index);
  }
}

Header Header::Numbered(size_t count) {
  Cells names;
  while (names.size() < count) names.push_back(fmt::format("column{}", names.size() + 1));
  return {std::move(names), {}};
}

std::optional<size_t> Header::Find(std::string_view name) const {
  if (const auto exact = by_name_.find(name); exact != by_name_.end()) return exact->second;
  const auto [first, end] = by_folded_.equal_range(Folded(name));
  return std::distance(first, end) == 1 ? std::optional(first->second) : std::nullopt;
}

// A lone column "answer" may well hold the word.
bool Header::IsRepeatedBy(const Cells& cells) const { return size() > 1 && cells == written_; }

}  // namespace gpserve::files
