#include "files/package.h"

#include <expat.h>

#include <exception>
#include <filesystem>
#include <utility>

namespace gpserve::files {
namespace {

constexpr int kXmlBlock = 256 << 10;
// The parser holds a whole tag, and the name of each element that is open.
constexpr size_t kLongestTag = 2 << 20;
constexpr int kDeepestElement = 64;

std::string_view LocalName(std::string_view name) { return name.substr(name.find(':') + 1); }

// Passes Expat's events on. No exception may cross its frames.
struct Scanner {
  template <typename Handle>
  static void Tell(void* data, const Handle& handle) {
    Scanner& self = *static_cast<Scanner*>(data);
    if (self.fault) return;
    try {
      handle(self);
    } catch (...) {
      self.fault = std::current_exception();
    }
    self.since_tag = 0;
    self.text.clear();
    if (self.fault || self.depth > kDeepestElement) XML_StopParser(self.parser.get(), XML_FALSE);
  }

  Scanner(const Package::OnStart& start, const Package::OnEnd& end) : on_start(start), on_end(end) {
    XML_SetUserData(parser.get(), this);
    XML_SetElementHandler(
        parser.get(),
        [](void* data, const char* name, const char** attributes) {
          Tell(data, [&](Scanner& self) {
            ++self.depth;
            self.on_start({LocalName(name), attributes});
          });
        },
        [](void* data, const char* name) {
          Tell(data, [&](Scanner& self) {
            --self.depth;
            if (self.on_end) self.on_end(LocalName(name), self.text);
          });
        });
    XML_SetCharacterDataHandler(parser.get(), [](void* data, const char* letters, int size) {
      static_cast<Scanner*>(data)->text.append(letters, size);
    });
    // It could define entities, and no workbook has one.
    XML_SetStartDoctypeDeclHandler(parser.get(), [](void* data, auto...) {
      XML_StopParser(static_cast<Scanner*>(data)->parser.get(), XML_FALSE);
    });
  }

  const Package::OnStart& on_start;
  const Package::OnEnd& on_end;
  std::unique_ptr<XML_ParserStruct, void (*)(XML_Parser)> parser{XML_ParserCreate(nullptr),
                                                                 XML_ParserFree};
  std::string text;
  size_t since_tag = 0;
  int depth = 0;
  std::exception_ptr fault;
};

}  // namespace

std::string_view Element::operator[](std::string_view attribute) const {
  for (const char** pair = attributes; *pair != nullptr; pair += 2) {
    if (LocalName(pair[0]) == attribute) return pair[1];
  }
  return "";
}

Package::Package(std::string_view bytes, Input& input) : input_(input) {
  input.Reserve(3 * kLongestTag);
  zip_source_t* source = zip_source_buffer_create(bytes.data(), bytes.size(), 0, nullptr);
  archive_.reset(zip_open_from_source(source, ZIP_RDONLY, nullptr));
  if (archive_ != nullptr) return;
  zip_source_free(source);
  throw Damaged();
}

bool Package::Scan(const std::string& path, const OnStart& on_start, const OnEnd& on_end) {
  zip_stat_t entry;
  if (zip_stat(archive_.get(), path.c_str(), ZIP_FL_NOCASE, &entry) != 0) return false;
  input_.CheckGrowth(scanned_ + entry.size);  // to refuse at once; the size may be a lie
  const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> file(
      zip_fopen_index(archive_.get(), entry.index, 0), zip_fclose);
  Scanner scanner(on_start, on_end);
  for (zip_int64_t size = 1; size > 0;) {
    void* block = XML_GetBuffer(scanner.parser.get(), kXmlBlock);
    size = file != nullptr && block != nullptr ? zip_fread(file.get(), block, kXmlBlock) : -1;
    if (size < 0 || (scanner.since_tag += size) > kLongestTag) throw Damaged();
    input_.CheckGrowth(scanned_ += size);
    input_.Reserve(0);
    const XML_Status status =
        XML_ParseBuffer(scanner.parser.get(), static_cast<int>(size), size == 0 ? 1 : 0);
    if (scanner.fault) std::rethrow_exception(scanner.fault);
    if (status != XML_STATUS_OK) throw Damaged();
  }
  return true;
}

std::map<std::string, Package::Link, std::less<>> Package::LinksOf(const std::string& path) {
  const std::filesystem::path part = "/" + path;
  std::map<std::string, Link, std::less<>> links;
  const auto in_archive = [&](const std::filesystem::path& target) {
    return (part.parent_path() / target).lexically_normal().relative_path().string();
  };
  Scan(in_archive("_rels/" + part.filename().string() + ".rels"), [&](const Element& link) {
    if (link.name != "Relationship") return;
    const std::string_view type = link["Type"];
    Hold(4 * (sizeof(Link) + link["Id"].size() + type.size() + link["Target"].size()));
    links.emplace(link["Id"],
                  Link{std::string(type.substr(type.rfind('/') + 1)), in_archive(link["Target"])});
  });
  return links;
}

void Package::Hold(size_t bytes) {
  input_.CheckGrowth(held_ += bytes);
  input_.Reserve(bytes);
}

Failure Package::Damaged() const {
  return Failure("{} is a damaged workbook; save it again", input_.name());
}

}  // namespace gpserve::files
