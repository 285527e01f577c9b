// Opens a model file and, if it is accepted, asks it everything. Start from tests/golden.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <functional>
#include <random>
#include <string_view>
#include <vector>

#include "core/model/model.h"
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

void AskEverything(const Model& model) {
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
  model.Suggest(rows, {.count = 2}).IgnoreError();
  for (const Column& target :
       {Column{.name = "y", .numbers = {0, 1}}, Column{.name = "y", .text = {"yes", "no"}}}) {
    columns.resize(3);
    columns.push_back(target);
    const auto evaluator = model.NewEvaluator();
    if (evaluator->Add(*Table::Create(columns)).ok()) evaluator->Result().IgnoreError();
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

}  // namespace

// Few changed bytes would get past the checksums, so most mutations edit the record and reseal it.
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size,
                                          unsigned seed) {
  std::mt19937 random(seed);
  absl::StatusOr<ModelFile> file = Open(data, size);
  Edits edits;
  if (file.ok()) OfferEdits(file->parameters, random, edits);
  if (edits.empty() || random() % 8 == 0) return LLVMFuzzerMutate(data, size, max_size);
  edits[random() % edits.size()]();
  const std::string bytes = EncodeModelFile(*file).value();
  if (bytes.size() > max_size) return size;
  return std::ranges::copy(bytes, data).out - data;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const absl::StatusOr<ModelFile> file = Open(data, size);
  if (!file.ok()) return 0;
  if (const auto model = LoadModel(file->parameters); model.ok()) AskEverything(**model);
  return 0;
}

}  // namespace gpserve::server
