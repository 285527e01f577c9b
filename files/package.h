#pragma once

#include <zip.h>

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "files/input.h"

namespace gpserve::files {

// The start of an XML element. Names are without the prefixes that some programs give them.
struct Element {
  // The value of an attribute, or "".
  std::string_view operator[](std::string_view attribute) const;

  std::string_view name;
  const char** attributes;
};

// A zip archive of XML parts that name each other, as in ECMA-376, part 2. A part is never held
// whole.
class Package {
 public:
  using OnStart = std::function<void(const Element&)>;
  // `text` is what stands between the last tag and this one.
  using OnEnd = std::function<void(std::string_view name, const std::string& text)>;

  struct Link {
    std::string kind;  // the last word of its type, such as "worksheet"
    std::string path;
  };

  // `bytes` must outlive it.
  Package(std::string_view bytes, Input& input);

  // Tells of each element of a part. Returns false if there is no such part.
  bool Scan(const std::string& path, const OnStart& on_start, const OnEnd& on_end = nullptr);

  // The parts that one names, by their ids. Those of "" are the package's own.
  std::map<std::string, Link, std::less<>> LinksOf(const std::string& path);

  // Counts memory that is about to be held for what the parts say.
  void Hold(size_t bytes);

  Failure Damaged() const;

 private:
  Input& input_;
  std::unique_ptr<zip_t, void (*)(zip_t*)> archive_{nullptr, zip_discard};
  size_t scanned_ = 0;
  size_t held_ = 0;
};

}  // namespace gpserve::files
