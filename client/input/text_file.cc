#include "client/input/text_file.h"

#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <utility>

#include "client/input/workbook.h"
#include "client/messages.h"
#include "unicode/unistr.h"

namespace gpserve::client {
namespace {

constexpr unsigned kBlock = 64 << 10;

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

TextFile::TextFile(const std::string& path, const FileOptions& options)
    : name_(path == "-" ? "standard input" : path),
      file_(path == "-" ? gzdopen(dup(STDIN_FILENO), "rb") : gzopen(path.c_str(), "rb"), gzclose),
      encoding_(options.encoding) {
  if (file_ == nullptr) throw Failure("cannot read {}: {}", name_, std::strerror(errno));
  ReadBytes(ahead_);
  RefuseOtherFormats(ahead_, name_);
  is_workbook_ = ahead_.starts_with("PK\x03\x04");
  if (is_workbook_) {
    while (ahead_.size() <= kLargestWorkbook && ReadBytes(ahead_)) {
    }
    ahead_ = SheetAsText(ahead_, options.sheet, name_);
    return;
  }
  if (!options.sheet.empty()) throw Failure("{} is not a workbook, so it has no --sheet", name_);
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
  const size_t before = bytes.size();
  bytes.resize(before + kBlock);
  const int count = gzread(file_.get(), &bytes[before], kBlock);
  int error = Z_OK;
  gzerror(file_.get(), &error);
  if (error != Z_OK)
    throw Failure(
        "cannot read {}: {}", name_,
        error == Z_ERRNO ? std::strerror(errno) : "its gzip data is damaged or cut short");
  bytes.resize(before + count);
  return count > 0;
}

void TextFile::Decode(const std::string& bytes, bool last, std::string& text) {
  std::u16string letters((2 * bytes.size()) + 8, 0);
  char16_t* end = letters.data();
  const char* next = bytes.data();
  UErrorCode error = U_ZERO_ERROR;
  ucnv_toUnicode(decoder_.getAlias(), &end, end + letters.size(), &next, next + bytes.size(),
                 nullptr, static_cast<UBool>(last), &error);
  if (U_FAILURE(error) != 0)
    throw Failure("{} is not text in the encoding {}", name_, Quoted(encoding_));
  icu::UnicodeString(letters.data(), static_cast<int32_t>(end - letters.data())).toUTF8String(text);
}

bool TextFile::ReadInto(std::string& text) {
  std::string bytes = std::exchange(ahead_, {});
  const bool more = !bytes.empty() || ReadBytes(bytes);
  decoder_.isValid() != 0 ? Decode(bytes, !more, text) : static_cast<void>(text += bytes);
  return more;
}

}  // namespace gpserve::client
