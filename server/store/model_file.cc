#include "server/store/model_file.h"

#include <zlib.h>

#include <algorithm>
#include <climits>
#include <cstdint>
#include <utility>

#include "absl/strings/str_format.h"
#include "core/data/errors.h"
#include "server/base/decode.h"
#include "server/base/failure.h"

namespace gpserve::server {
namespace {

namespace stored = storage::v1;

constexpr uint64_t kMagic = 0x0a65'7672'6573'7067;  // "gpserve\n", little-endian
constexpr uint32_t kFormat = 3;
constexpr size_t kPreambleSize = 44;
constexpr size_t kBlockSize = 1 << 20;

// The bytes of one field of stored::ModelFile.
struct Section {
  size_t offset;
  size_t size;
  uint32_t checksum;
};

struct Layout {
  Section description;
  Section parameters;
};

absl::Status Damaged(const std::string& how) { return Failure(Reason::kDamagedModel, how); }

uint32_t Checksum(std::string_view bytes, uint32_t so_far = 0) {
  return crc32_z(so_far, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

absl::Status CheckIntact(const Section& section, uint32_t checksum) {
  if (checksum == section.checksum) return absl::OkStatus();
  return Damaged("the file has been altered: its checksum is wrong");
}

template <typename Arrays, typename Messages>
void StoreArrays(const Arrays& arrays, Messages& messages) {
  for (const auto& [name, values] : arrays) {
    auto& message = *messages.Add();
    message.set_name(name);
    message.mutable_values()->Add(values.begin(), values.end());
  }
}

void StoreRecord(const Record& record, stored::Record& message) {
  StoreArrays(record.doubles, *message.mutable_doubles());
  StoreArrays(record.floats, *message.mutable_floats());
  StoreArrays(record.texts, *message.mutable_texts());
  for (const auto& [name, children] : record.children) {
    stored::Record::Children& list = *message.add_children();
    list.set_name(name);
    for (const Record& child : children) StoreRecord(child, *list.add_values());
  }
}

template <typename Messages, typename Arrays>
void RestoreArrays(const Messages& messages, Arrays& arrays) {
  for (const auto& message : messages) {
    arrays[message.name()].assign(message.values().begin(), message.values().end());
  }
}

Record RestoreRecord(const stored::Record& message) {
  Record record;
  RestoreArrays(message.doubles(), record.doubles);
  RestoreArrays(message.floats(), record.floats);
  RestoreArrays(message.texts(), record.texts);
  for (const stored::Record::Children& list : message.children()) {
    std::vector<Record>& children = record.children[list.name()];
    for (const stored::Record& child : list.values()) children.push_back(RestoreRecord(child));
  }
  return record;
}

std::string EncodePreamble(const Layout& layout, uint32_t format = kFormat) {
  stored::ModelFile file;
  stored::Preamble& preamble = *file.mutable_preamble();
  preamble.set_magic(kMagic);
  preamble.set_format(format);
  preamble.set_description_size(layout.description.size);
  preamble.set_description_checksum(layout.description.checksum);
  preamble.set_parameters_size(layout.parameters.size);
  preamble.set_parameters_checksum(layout.parameters.checksum);
  return file.SerializeAsString();
}

absl::StatusOr<Layout> DecodePreamble(const std::string& bytes, size_t file_size) {
  stored::ModelFile file;
  if (!file.ParseFromString(bytes) || file.preamble().magic() != kMagic) {
    return Damaged("this is not a gpserve model file, or its start is damaged");
  }
  const stored::Preamble& preamble = file.preamble();
  if (preamble.format() > kFormat) {
    return Failure(
        Reason::kNewerFormat,
        absl::StrFormat("the file has format %d, newer than this server's %d; upgrade it",
                        preamble.format(), kFormat));
  }
  const Section description{kPreambleSize, preamble.description_size(),
                            preamble.description_checksum()};
  const Section parameters{description.offset + description.size, preamble.parameters_size(),
                           preamble.parameters_checksum()};
  const Layout layout{description, parameters};
  if (preamble.format() == 0 || bytes != EncodePreamble(layout, preamble.format()) ||
      std::max(description.size, parameters.size) > INT_MAX) {
    return Damaged("the start of the file is damaged");
  }
  if (const size_t expected = parameters.offset + parameters.size; file_size != expected) {
    return Damaged(absl::StrFormat("the file is %s: it has %d bytes instead of %d",
                                   file_size < expected ? "truncated" : "too long", file_size,
                                   expected));
  }
  return layout;
}

absl::StatusOr<Layout> ReadLayout(const VersionFile& file) {
  GPSERVE_ASSIGN_OR_RETURN(const std::string preamble, file.Read(0, kPreambleSize));
  return DecodePreamble(preamble, file.size);
}

absl::StatusOr<stored::ModelFile> DecodeSection(std::string_view bytes, const Section& section,
                                                Lease& memory) {
  GPSERVE_RETURN_IF_ERROR(CheckIntact(section, Checksum(bytes)));
  stored::ModelFile part;
  const absl::Status decoded = Decode(bytes, memory, part);
  if (absl::IsInvalidArgument(decoded)) return Damaged(std::string(decoded.message()));
  GPSERVE_RETURN_IF_ERROR(decoded);
  return part;
}

absl::StatusOr<Description> DecodeDescription(std::string_view bytes, const Section& section,
                                              Lease& memory) {
  GPSERVE_ASSIGN_OR_RETURN(stored::ModelFile part, DecodeSection(bytes, section, memory));
  if (!part.description().has_info()) return Damaged("the file has no description");
  return std::move(*part.mutable_description());
}

absl::StatusOr<Section> AppendSection(const stored::ModelFile& part, std::string& bytes) {
  const size_t offset = bytes.size();
  GPSERVE_RETURN_IF_ERROR(
      CheckLimit("bytes in a model file", offset + part.ByteSizeLong(), INT_MAX));
  if (!part.AppendToString(&bytes)) return absl::InternalError("cannot serialise the model");
  return Section{offset, bytes.size() - offset, Checksum(std::string_view(bytes).substr(offset))};
}

}  // namespace

bool IsUnreadable(const absl::Status& status) {
  return absl::IsDataLoss(status) || HasReason(status, Reason::kNewerFormat);
}

absl::StatusOr<std::string> EncodeModelFile(const ModelFile& model) {
  std::string bytes(kPreambleSize, '\0');
  stored::ModelFile part;
  *part.mutable_description() = model.description;
  GPSERVE_ASSIGN_OR_RETURN(const Section description, AppendSection(part, bytes));
  part.Clear();
  StoreRecord(model.parameters, *part.mutable_parameters());
  GPSERVE_ASSIGN_OR_RETURN(const Section parameters, AppendSection(part, bytes));
  bytes.replace(0, kPreambleSize, EncodePreamble({description, parameters}));
  return bytes;
}

absl::StatusOr<ModelFile> DecodeModelFile(std::string_view bytes, Lease& memory) {
  GPSERVE_ASSIGN_OR_RETURN(
      const Layout layout,
      DecodePreamble(std::string(bytes.substr(0, kPreambleSize)), bytes.size()));
  ModelFile model;
  GPSERVE_ASSIGN_OR_RETURN(
      model.description,
      DecodeDescription(bytes.substr(layout.description.offset, layout.description.size),
                        layout.description, memory));
  GPSERVE_ASSIGN_OR_RETURN(
      const stored::ModelFile part,
      DecodeSection(bytes.substr(layout.parameters.offset), layout.parameters, memory));
  model.parameters = RestoreRecord(part.parameters());
  return model;
}

absl::StatusOr<Description> ReadDescription(const VersionFile& file, Lease& memory) {
  GPSERVE_ASSIGN_OR_RETURN(const Layout layout, ReadLayout(file));
  const Section& section = layout.description;
  GPSERVE_RETURN_IF_ERROR(memory.Grow(section.size));
  GPSERVE_ASSIGN_OR_RETURN(const std::string bytes, file.Read(section.offset, section.size));
  return DecodeDescription(bytes, section, memory);
}

absl::Status VerifyModelFile(const VersionFile& file) {
  GPSERVE_ASSIGN_OR_RETURN(const Layout layout, ReadLayout(file));
  for (const Section& section : {layout.description, layout.parameters}) {
    uint32_t checksum = 0;
    for (size_t done = 0; done < section.size; done += kBlockSize) {
      GPSERVE_ASSIGN_OR_RETURN(
          const std::string block,
          file.Read(section.offset + done, std::min(kBlockSize, section.size - done)));
      checksum = Checksum(block, checksum);
    }
    GPSERVE_RETURN_IF_ERROR(CheckIntact(section, checksum));
  }
  return absl::OkStatus();
}

}  // namespace gpserve::server
