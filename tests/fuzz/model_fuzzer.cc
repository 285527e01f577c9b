// Opens a model file and, if it is accepted, asks it everything. Start from tests/golden.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <functional>
#include <random>
#include <string_view>
#include <vector>

#include "core/fit/fit.h"
#include "server/report/page.h"
#include "server/rpc/replies.h"
#include "server/rpc/requests.h"
#include "server/store/description.h"
#include "server/store/model_file.h"

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

namespace gpserve::server {
namespace {

using Edits = std::vector<std::function<void()>>;

absl::StatusOr<ModelFile> Open(const uint8_t* data, size_t size) {
  Budget budget(size_t{64} << 20U, "bytes");
  Lease memory(budget);
  return DecodeModelFile({reinterpret_cast<const char*>(data), size}, memory);
}

// These take the description beside the model.
void AskWithDescription(const LoadedModel& served, const Table& rows, bool small) {
  // A page takes thousands of answers, and a small model's has the same parts as a large one's.
  if (small) {
    FindingsBuilder builder(served, ColumnsOf(served.info));
    builder.Add(rows).IgnoreError();
    if (const auto findings = builder.Result(); findings.ok()) PageOf(served, *findings);
  }
  v1::ExplainResponse reply;
  if (const auto explanation = served.model->Explain(rows.WithRows({0}), {}); explanation.ok())
    ToProto(*explanation, served.info, reply);
  // A whole fit would try fewer inputs than it keeps from being tried.
  const auto soon_over = [polls = 0](double, std::string_view) mutable { return ++polls < 8; };
  Update(*served.model, rows, FromProto(served.info.stated_options()), {.progress = soon_over})
      .IgnoreError();
}

void AskEverything(const LoadedModel& served, bool small) {
  const Model& model = *served.model;
  // The columns of the golden models.
  std::vector<Column> columns = {{.name = "x", .numbers = {0.3, NAN}},
                                 {.name = "kind", .text = {"a", "unseen"}},
                                 {.name = "hour", .numbers = {1, 1e9}}};
  const Table rows = *Table::Create(columns);
  model.PredictProba(rows, {.band = 0.9}).IgnoreError();
  model.ConditionalDensity(rows, {}).IgnoreError();
  model.ConditionalDensity(rows, {.y = {0, 9}, .grid_points = 3, .samples = 2, .anomaly = true})
      .IgnoreError();
  model.ConditionalDensity(rows, {.y = {0, 9}, .band = 0.9}).IgnoreError();
  model.ConditionalDensity(rows, {.latent = true, .function_draws = 2}).IgnoreError();
  model.ConditionalDensity(rows, {.samples = 2, .event = "y > 0 | y = 1"}).IgnoreError();
  model.Suggest(rows, {.count = 2, .require = "y < 1"}).IgnoreError();
  model.Suggest(rows, {.count = 2}).IgnoreError();
  for (const Column& target :
       {Column{.name = "y", .numbers = {0, 1}}, Column{.name = "y", .text = {"yes", "no"}}}) {
    columns.resize(3);
    columns.push_back(target);
    AskWithDescription(served, *Table::Create(columns), small);
    model
        .ConditionalDensity(*Table::Create(columns),
                            {.samples = 2, .y_from_table = true, .given = {"y"}})
        .IgnoreError();
  }
  model.Save();
}

template <typename Arrays>
void OfferResizing(Arrays& arrays, std::mt19937& random, Edits& edits) {
  for (auto& entry : arrays) {
    edits.emplace_back([&values = entry.second, &random] {
      const size_t size = values.size();
      const std::array<size_t, 5> sizes = {0, 1, size / 2, size + 1, size * 2};
      values.resize(sizes[random() % sizes.size()]);
    });
  }
}

template <typename Arrays>
void OfferNumbers(Arrays& arrays, std::mt19937& random, Edits& edits) {
  for (auto& entry : arrays) {
    if (entry.second.empty()) continue;
    edits.emplace_back([&values = entry.second, &random] {
      auto& value = values[random() % values.size()];
      const std::array<double, 12> choices = {0,   -1,   0.5,    value + 1., value - 1., -value,
                                              3e9, 3e38, 1e-300, 1e300,      NAN,        INFINITY};
      value = choices[random() % choices.size()];
    });
  }
}

void OfferEdits(Record& record, std::mt19937& random, Edits& edits) {
  OfferNumbers(record.doubles, random, edits);
  OfferNumbers(record.floats, random, edits);
  OfferResizing(record.doubles, random, edits);
  OfferResizing(record.floats, random, edits);
  OfferResizing(record.texts, random, edits);
  OfferResizing(record.children, random, edits);
  for (auto& [name, children] : record.children) {
    for (Record& child : children) OfferEdits(child, random, edits);
  }
}

// Changes the bytes of one part of the description. What does not parse leaves it as it was.
void OfferMutation(google::protobuf::Message& part, Edits& edits) {
  edits.emplace_back([&part] {
    const std::string before = part.SerializeAsString();
    std::string bytes = before + std::string(32, '\0');
    bytes.resize(
        LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(bytes.data()), before.size(), bytes.size()));
    if (!part.ParseFromString(bytes)) part.ParseFromString(before);
  });
}

void OfferEdits(v1::ModelInfo& info, Edits& edits) {
  OfferMutation(info, edits);
  OfferMutation(*info.mutable_options(), edits);
  OfferMutation(*info.mutable_stated_options(), edits);
  for (v1::ColumnInfo& column : *info.mutable_columns()) OfferMutation(column, edits);
  for (v1::ClassInfo& each : *info.mutable_classes()) OfferMutation(each, edits);
}

}  // namespace

// Few changed bytes would get past the checksums, so most mutations edit a part and reseal it.
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size,
                                          unsigned seed) {
  std::mt19937 random(seed);
  absl::StatusOr<ModelFile> file = Open(data, size);
  Edits edits;
  if (file.ok()) {
    random() % 3 == 0 ? OfferEdits(*file->description.mutable_info(), edits)
                      : OfferEdits(file->parameters, random, edits);
  }
  if (edits.empty() || random() % 8 == 0) return LLVMFuzzerMutate(data, size, max_size);
  edits[random() % edits.size()]();
  const std::string bytes = EncodeModelFile(*file).value();
  if (bytes.size() > max_size) return size;
  return std::ranges::copy(bytes, data).out - data;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const absl::StatusOr<ModelFile> file = Open(data, size);
  if (!file.ok()) return 0;
  const auto model = LoadModel(file->parameters);
  if (!model.ok()) return 0;
  const auto info = CheckedDescription(file->description.info(), (*model)->signature());
  if (info.ok()) AskEverything({.id = {}, .info = *info, .model = *model}, /*small=*/size < 45'000);
  return 0;
}

}  // namespace gpserve::server
