#include "core/reading/spellings.h"

#include <algorithm>
#include <deque>
#include <span>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "core/data/errors.h"
#include "core/text/spelling.h"

namespace gpserve {
namespace {

struct Spelling {
  std::string tidy;
  std::string folded;
  std::string shown;  // the commonest of the texts that tidy to it
  size_t shown_rows = 0;
  size_t rows = 0;
  const Spelling* merged_into = this;
};

// Case is part of a code: of one that is short, has digits, or has capitals within a word.
bool IsCode(const Spelling* spelling) {
  const std::string& text = spelling->tidy;
  const bool has_lower = std::ranges::any_of(text, absl::ascii_islower);
  const auto rises = [&](char a, char b) {
    return has_lower && absl::ascii_isalpha(a) && absl::ascii_isupper(b);
  };
  return (text.size() <= 2 && spelling->folded != "no") ||
         std::ranges::any_of(text, absl::ascii_isdigit) ||
         std::ranges::adjacent_find(text, rises) != text.end();
}

// Each family differs only in case, and has its commonest first.
void MergeCases(const std::vector<std::span<Spelling*>>& families) {
  for (const std::span<Spelling*> family : families) {
    const Spelling& usual = *family.front();
    const bool coded = std::ranges::any_of(family, IsCode);
    for (Spelling* other : family.subspan(1)) {
      const bool common = 10 * other->rows >= usual.rows && (other->rows > 1 || usual.rows == 1);
      if (!coded || !common) other->merged_into = &usual;
    }
  }
}

std::vector<std::span<Spelling*>> FamiliesOf(std::vector<Spelling*>& all) {
  std::ranges::sort(all, [](const Spelling* a, const Spelling* b) {
    return std::tie(a->folded, b->rows, a->tidy) < std::tie(b->folded, a->rows, b->tidy);
  });
  std::vector<std::span<Spelling*>> families;
  for (auto first = all.begin(); first != all.end();) {
    const auto end = std::find_if(
        first, all.end(), [&](const Spelling* each) { return each->folded != (*first)->folded; });
    if (end - first > 1) families.emplace_back(first, end);
    first = end;
  }
  return families;
}

}  // namespace

std::string MergeSpellings(Column& column, const std::vector<std::string>& not_na) {
  struct Text {
    size_t rows = 0;
    const Spelling* spelling = nullptr;  // unless it is missing
  };
  absl::flat_hash_map<std::string, Text> texts;
  for (const std::string& cell : column.text) ++texts[cell].rows;

  absl::flat_hash_map<std::string, Spelling*> by_tidy;
  std::deque<Spelling> spellings;
  std::vector<Spelling*> all;
  for (auto& [cell, text] : texts) {
    if (SpellsMissing(cell) && std::ranges::count(not_na, Trimmed(cell)) == 0) continue;
    Spelling*& spelling = by_tidy[Tidied(cell)];
    if (spelling == nullptr)
      all.push_back(spelling = &spellings.emplace_back(Tidied(cell), Folded(cell)));
    spelling->rows += text.rows;
    const std::string_view shown = Trimmed(cell);
    if (std::pair(text.rows, std::string_view(spelling->shown)) >
        std::pair(spelling->shown_rows, shown)) {
      spelling->shown = shown;
      spelling->shown_rows = text.rows;
    }
    text.spelling = spelling;
  }
  MergeCases(FamiliesOf(all));

  std::string note;
  for (std::string& cell : column.text) {
    const Spelling* spelling = texts[cell].spelling;
    if (spelling == nullptr) {
      cell.clear();
    } else if (const std::string& usual = spelling->merged_into->shown; cell != usual) {
      if (note.empty() && (Trimmed(cell) != usual || texts.contains(usual)))
        note = "spellings such as " + Quoted(cell) + " and " + Quoted(usual) + " are one category";
      cell = usual;
    }
  }
  return note;
}

}  // namespace gpserve
