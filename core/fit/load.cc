#include <algorithm>
#include <optional>
#include <set>
#include <utility>

#include "core/api/guarded.h"
#include "core/api/limits.h"
#include "core/fit/history.h"
#include "core/fit/migration.h"
#include "core/fit/reading_model.h"
#include "core/fit/tasks.h"
#include "core/models/classifier/classifier.h"
#include "core/models/density/density_model.h"

namespace gpserve {

namespace {

LoadingCost CostOfPart(const Record& record) {
  LoadingCost cost = Predictor::CostOfFactor(record);
  cost.kept += sizeof(Record);
  for (const auto& [name, values] : record.doubles) cost.kept += values.size() * sizeof(double);
  for (const auto& [name, values] : record.floats) cost.kept += values.size() * sizeof(float);
  for (const auto& [name, texts] : record.texts) {
    for (const std::string& text : texts) cost.kept += sizeof(std::string) + text.size();
  }
  for (const auto& [name, children] : record.children) {
    for (const Record& child : children) {
      const LoadingCost own = CostOfPart(child);
      cost = {cost.kept + own.kept, std::max(cost.scratch, own.scratch)};
    }
  }
  return cost;
}

std::shared_ptr<const Predictive> LoadPredictive(RecordReader saved) {
  if (saved.Has("labels")) return LoadClassifierModel(saved);
  return std::make_shared<DensityModel>(
      saved, saved.Count("fits_surrogate", 1) == 1 ? FitSurrogateOfSample : nullptr);
}

ChainLink LoadLink(RecordReader saved) {
  ChainLink link{saved.Child("alone").Text("target"), LoadPredictive(saved.Child("alone"))};
  link.runs = ReadMatrix<float>(saved, "runs", link.alone->inputs().dimensions());
  if (!saved.Has("conditional")) return link;
  link.conditional = LoadPredictive(saved.Child("conditional"));
  RecordReader::Require(
      saved.Child("conditional").Text("target") == link.target &&
          link.conditional->signature().classes == link.alone->signature().classes,
      "conditional");
  return link;
}

Chain LoadChain(RecordReader saved) {
  if (!saved.Has("links")) return {{saved.Text("target"), LoadPredictive(saved)}};
  const std::vector<RecordReader> links = saved.Children("links");
  RecordReader::Require(links.size() > 1 && links.size() <= limits::kTargets &&
                            !links.front().Has("conditional") && saved.Has("reading"),
                        "links");
  Chain chain;
  std::set<std::string> targets = {""};
  std::set<Index> runs;  // A link without features has none.
  for (const RecordReader& each : links) {
    const ChainLink& link = chain.emplace_back(LoadLink(each));
    if (link.runs.cols() > 0) runs.insert(link.runs.rows());
    RecordReader::Require(targets.insert(link.target).second && runs.size() <= 1, "links");
  }
  return chain;
}

}  // namespace

LoadingCost CostOfLoading(const Record& record) {
  LoadingCost cost = CostOfPart(record);
  if (NeedsMigration(record)) cost.scratch += cost.kept;  // for a copy
  return cost;
}

absl::StatusOr<std::shared_ptr<const Model>> LoadModel(const Record& record) {
  auto model = Guarded([&]() -> absl::StatusOr<std::shared_ptr<const Model>> {
    const auto migrated = NeedsMigration(record) ? std::optional(Migrated(record)) : std::nullopt;
    const RecordReader saved(migrated ? *migrated : record);
    std::optional<Reading> reading;
    if (saved.Has("reading")) reading = Reading::Load(saved.Child("reading"));
    std::optional<Record> history;
    if (saved.Has("history")) {
      RecordReader::Require(reading.has_value(), "reading");
      History::Check(saved.Child("history"), reading.value_or(Reading()).names);
      history = record.children.at("history").front();
    }
    return WithReading(LoadChain(saved), std::move(reading), std::move(history));
  });
  // Values that are each valid can still make no density together.
  if (absl::IsInternal(model.status())) return absl::DataLossError(model.status().message());
  return model;
}

}  // namespace gpserve
