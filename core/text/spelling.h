#pragma once

#include <string>
#include <string_view>

// The ways in which people write one word.
namespace gpserve {

// In one Unicode form, with single spaces between words and none around them. A whole number loses
// any ".0".
std::string Tidied(std::string_view text);

// That, without regard to letter case.
std::string Folded(std::string_view text);

// Whether it is empty, or a usual spelling of "no value", such as NA, ? or a spreadsheet's error.
bool SpellsMissing(std::string_view cell);

// Whether it is "None". That is missing among numbers, and to pandas, but may well be a category.
bool SpellsNone(std::string_view cell);

// Whether it labels a row of totals, as "Total:" and "Sum" do.
bool SpellsTotal(std::string_view cell);

// Without the spaces around it, which may be of the unbreakable kinds.
std::string_view Trimmed(std::string_view text);

}  // namespace gpserve
