#include "files/text_file.h"

#include <new>
#include <utility>

#include "files/messages.h"
#include "files/workbook.h"
#include "unicode/unistr.h"

namespace gpserve::files {
namespace {

constexpr unsigned kBlock = 64 << 10;
constexpr size_t kLongestSignature = 64;
constexpr size_t kLargestWorkbook = 1 << 30;

void RefuseOtherFormats(std::string_view start, const std::string& name) {
  // A table of text may have a column named PAR1, but no NUL.
  if (start.starts_with("PAR1") && start.find('\0') != std::string_view::npos) {
    throw Failure(
        "{} is a Parquet file, which only the Python client reads. To convert it: python3 -c "
        "'import sys, pandas; "
        "pandas.read_parquet(sys.argv[1]).to_csv(sys.stdout, index=False)' FILE > FILE.csv",
        name);
  }
  if (start.starts_with("\xD0\xCF\x11\xE0"))
    throw Failure(
        "{} is an old or encrypted Excel workbook; save it as .xlsx without a password, or as CSV",
        name);
}

}  // namespace

TextFile::TextFile(Input& input, const v1::FileFormat& format)
    : input_(input), encoding_(format.encoding()) {
  const auto read_signature = [&] {
    while (ahead_.size() < kLongestSignature && ReadBytes(ahead_)) {
    }
  };
  read_signature();
  if (ahead_.starts_with("\x1F\x8B")) {
    if (inflateInit2(&stream_, MAX_WBITS + 16) != Z_OK) throw std::bad_alloc();
    inflater_.reset(&stream_);
    packed_.swap(ahead_);
    stream_.avail_in = packed_.size();
    read_signature();
  }
  RefuseOtherFormats(ahead_, input.name());
  is_workbook_ = ahead_.starts_with("PK\x03\x04");
  if (is_workbook_) {
    for (size_t held = 0; ReadBytes(ahead_); held = ahead_.size()) {
      if (ahead_.size() > kLargestWorkbook)
        throw Failure("{} is over the limit of {} bytes for a workbook; save it as CSV",
                      input.name(), kLargestWorkbook);
      input.Reserve(2 * (ahead_.size() - held));
    }
    ahead_ = SheetAsText(ahead_, format.sheet(), input);
    return;
  }
  if (!format.sheet().empty())
    throw Failure("{} is not a workbook, so it has no --sheet", input.name());
  if (encoding_.empty()) return;
  UErrorCode error = U_ZERO_ERROR;
  decoder_.adoptInstead(ucnv_open(encoding_.c_str(), &error));
  ucnv_setToUCallBack(decoder_.getAlias(), UCNV_TO_U_CALLBACK_STOP, nullptr, nullptr, nullptr,
                      &error);
  if (U_FAILURE(error) != 0)
    throw Failure("there is no encoding {}; give one such as latin1, windows-1252 or utf-16",
                  Quoted(encoding_));
}

bool TextFile::ReadBytes(std::string& bytes) {
  return inflater_ ? Inflate(bytes) : input_.ReadInto(bytes);
}

bool TextFile::Inflate(std::string& bytes) {
  const size_t before = bytes.size();
  bytes.resize(before + kBlock);
  stream_.next_out = reinterpret_cast<Bytef*>(&bytes[before]);
  stream_.avail_out = kBlock;
  while (stream_.avail_out == kBlock) {
    if (stream_.avail_in == 0) {
      packed_.clear();
      if (!input_.ReadInto(packed_) && !within_member_) break;
      stream_.avail_in = packed_.size();
    }
    stream_.next_in = reinterpret_cast<Bytef*>(&packed_[packed_.size() - stream_.avail_in]);
    // Files that were joined make several members, and zeros may pad the last.
    if (!within_member_ && *stream_.next_in == 0) {
      --stream_.avail_in;
      continue;
    }
    const int outcome = inflate(&stream_, Z_NO_FLUSH);
    within_member_ = outcome != Z_STREAM_END;
    if ((within_member_ ? outcome : inflateReset(&stream_)) != Z_OK)
      throw Failure("cannot read {}: its gzip data is damaged or cut short", input_.name());
  }
  bytes.resize(bytes.size() - stream_.avail_out);
  input_.CheckGrowth(inflated_ += bytes.size() - before);
  return bytes.size() > before;
}

void TextFile::Decode(const std::string& bytes, bool last, std::string& text) {
  std::u16string letters((2 * bytes.size()) + 8, 0);
  char16_t* end = letters.data();
  const char* next = bytes.data();
  UErrorCode error = U_ZERO_ERROR;
  ucnv_toUnicode(decoder_.getAlias(), &end, end + letters.size(), &next, next + bytes.size(),
                 nullptr, static_cast<UBool>(last), &error);
  if (U_FAILURE(error) != 0)
    throw Failure("{} is not text in the encoding {}", input_.name(), Quoted(encoding_));
  icu::UnicodeString(letters.data(), static_cast<int32_t>(end - letters.data())).toUTF8String(text);
}

bool TextFile::ReadInto(std::string& text) {
  std::string bytes = std::exchange(ahead_, {});
  const bool more = !bytes.empty() || ReadBytes(bytes);
  if (decoder_.isValid() != 0) {
    Decode(bytes, !more, text);
  } else {
    text = text.empty() ? std::move(bytes) : std::move(text) + bytes;
  }
  return more;
}

}  // namespace gpserve::files
