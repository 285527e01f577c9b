#include "core/text/tokens.h"

#include <unicode/uchar.h>
#include <unicode/utf8.h>

#include <algorithm>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "core/math/random.h"
#include "core/text/spelling.h"

namespace gpserve {
namespace {

constexpr size_t kMostBytes = 1000;

enum class Seed : uint8_t { kCell = 1, kWord, kTrigram };

uint64_t Combine(uint64_t hash, uint64_t more) { return Random::Mix((31 * hash) + more); }

uint64_t HashOf(std::u32string_view characters, Seed seed) {
  auto hash = static_cast<uint64_t>(seed) << 32U;
  for (const char32_t character : characters) hash = Combine(hash, character);
  return hash;
}

bool IsWordByItself(UChar32 character) {
  const int32_t kind = u_getIntPropertyValue(character, UCHAR_LINE_BREAK);
  return kind == U_LB_IDEOGRAPHIC || kind == U_LB_COMPLEX_CONTEXT ||
         kind == U_LB_CONDITIONAL_JAPANESE_STARTER;
}

// Its words in one letter case, with a space before and after each.
std::u32string Spaced(std::string_view text) {
  const std::string folded = Folded(text.substr(0, kMostBytes));
  const char* bytes = folded.data();
  const auto length = static_cast<int32_t>(folded.size());
  std::u32string spaced = U" ";
  const auto end_word = [&] {
    if (spaced.back() != U' ') spaced += U' ';
  };
  for (int32_t next = 0; next < length;) {
    UChar32 character = 0;
    U8_NEXT_OR_FFFD(bytes, next, length, character);
    const bool parts = u_isUWhiteSpace(character) != 0 || u_ispunct(character) != 0;
    const bool alone = character > 0x7F && IsWordByItself(character);
    if (parts || alone) end_word();
    if (!parts) spaced += static_cast<char32_t>(character);
    if (alone) end_word();
  }
  end_word();
  return spaced;
}

std::vector<std::u32string_view> WordsOf(std::u32string_view spaced) {
  std::vector<std::u32string_view> words;
  for (size_t start = 1; start < spaced.size(); start += words.back().size() + 1)
    words.push_back(spaced.substr(start, spaced.find(U' ', start) - start));
  return words;
}

Tokens Distinct(Tokens tokens) {
  std::ranges::sort(tokens);
  tokens.erase(std::ranges::unique(tokens).begin(), tokens.end());
  return tokens;
}

bool HasADigit(std::u32string_view characters) {
  return std::ranges::any_of(characters,
                             [](char32_t each) { return each >= U'0' && each <= U'9'; });
}

// A word with a digit may be part of a serial number.
Tokens WordsWithoutDigits(std::string_view text) {
  const std::u32string spaced = Spaced(text);
  Tokens words;
  for (const std::u32string_view word : WordsOf(spaced)) {
    if (!HasADigit(word)) words.push_back(HashOf(word, Seed::kWord));
  }
  return Distinct(std::move(words));
}

}  // namespace

uint64_t HashOfCell(std::string_view cell) {
  uint64_t hash = 1;
  for (const char byte : Folded(cell)) hash = Combine(hash, static_cast<unsigned char>(byte));
  return hash;
}

Tokens TokensOfText(std::string_view text) {
  const std::u32string spaced = Spaced(text);
  Tokens tokens;
  tokens.reserve(2 * spaced.size());
  for (uint64_t last = 0; const std::u32string_view word : WordsOf(spaced)) {
    const uint64_t own = HashOf(word, Seed::kWord);
    tokens.push_back(own);
    if (last != 0) tokens.push_back(Combine(last, own));
    last = own;
  }
  // The digits of a serial number would tell a row's place in a file that is sorted by its target.
  for (size_t first = 0; first + 3 <= spaced.size(); ++first) {
    const std::u32string_view trigram = std::u32string_view(spaced).substr(first, 3);
    if (!HasADigit(trigram)) tokens.push_back(HashOf(trigram, Seed::kTrigram));
  }
  tokens = Distinct(std::move(tokens));
  tokens.insert(tokens.begin(), HashOf(spaced, Seed::kCell));
  return tokens;
}

bool IsFreeText(std::span<const std::string_view> cells) {
  constexpr size_t kFewestSharedWords = 8;
  absl::flat_hash_map<std::string, size_t> rows_of_text;
  for (const std::string_view cell : cells) ++rows_of_text[std::string(cell)];
  const auto once =
      std::ranges::count_if(rows_of_text, [](const auto& each) { return each.second == 1; });
  if (10 * once < std::ssize(cells)) return false;

  std::vector<Tokens> texts;
  absl::flat_hash_map<uint64_t, size_t> texts_of_word;
  for (const auto& [text, rows] : rows_of_text) {
    for (const uint64_t word : texts.emplace_back(WordsWithoutDigits(text))) ++texts_of_word[word];
  }
  // A word that nearly all have is a prefix, as in "order 17".
  absl::erase_if(texts_of_word, [&](const auto& each) {
    return each.second < 2 || 10 * each.second > 9 * texts.size();
  });
  const auto sharing = std::ranges::count_if(texts, [&](const Tokens& words) {
    return std::ranges::any_of(words, [&](uint64_t word) { return texts_of_word.contains(word); });
  });
  return texts_of_word.size() >= kFewestSharedWords && 3 * sharing >= std::ssize(texts);
}

}  // namespace gpserve
