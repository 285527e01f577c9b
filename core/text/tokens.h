#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace gpserve {

// Hashes of the parts of a cell. Models store them, so they must never change.
using Tokens = std::vector<uint64_t>;

// Without regard to letter case or spacing.
uint64_t HashOfCell(std::string_view cell);

// A text's beginning as a whole, and then its distinct words, pairs of words and trigrams of
// letters. In a script without spaces, each character is a word.
Tokens TokensOfText(std::string_view text);

// Whether these cells read as titles, names or descriptions: many occur only once, but they have
// words in common.
bool IsFreeText(std::span<const std::string_view> cells);

}  // namespace gpserve
