#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "files/splitter.h"

namespace gpserve::files {

// The names of a file's columns. One that repeats becomes NAME.1, NAME.2 and so on, as in pandas.
// An unnamed column has an empty name.
class Header {
 public:
  Header() = default;
  // `expected` are the names that a command will ask for.
  Header(Cells written, const std::vector<std::string>& expected);
  // column1, column2, and so on.
  static Header Numbered(size_t count);

  const Cells& names() const { return names_; }
  size_t size() const { return names_.size(); }

  // The column with this name, or else the only one whose name differs in case or spacing.
  std::optional<size_t> Find(std::string_view name) const;
  // Whether the name was written twice, and the command does not know the two apart.
  bool IsAmbiguous(size_t index) const { return ambiguous_.contains(index); }
  bool IsRepeatedBy(const Cells& cells) const;

 private:
  Cells written_;
  Cells names_;
  std::map<std::string, size_t, std::less<>> by_name_;
  std::multimap<std::string, size_t> by_folded_;
  std::set<size_t> ambiguous_;
};

}  // namespace gpserve::files
