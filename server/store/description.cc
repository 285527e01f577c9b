#include "server/store/description.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <string>
#include <utility>

#include "core/data/errors.h"
#include "server/base/failure.h"

namespace gpserve::server {
namespace {

bool HasClassesOf(const v1::ModelInfo& description, const Signature& model) {
  return std::ranges::equal(description.classes(), model.classes, {},
                            [](const v1::ClassInfo& each) { return std::string(each.label()); });
}

bool HasColumnsOf(const v1::ModelInfo& description, const Signature& model) {
  std::set<std::string> names;
  if (model.targets.empty()) names.insert(model.target);
  for (const v1::ColumnInfo& column : description.columns()) {
    if (!names.emplace(column.name()).second) return false;
  }
  return std::ranges::all_of(model.predictors,
                             [&](const std::string& name) { return names.contains(name); });
}

// These are sorted by and drawn. They are mended and not refused, as no answer depends on them.
void ZeroWhatIsNotFinite(v1::ModelInfo& description) {
  const auto finite = [](double value) { return std::isfinite(value) ? value : 0; };
  for (v1::ClassInfo& each : *description.mutable_classes())
    each.set_frequency(finite(each.frequency()));
  for (v1::ColumnInfo& column : *description.mutable_columns()) {
    column.set_relevance(finite(column.relevance()));
    column.set_minimum(finite(column.minimum()));
    column.set_median(finite(column.median()));
    column.set_maximum(finite(column.maximum()));
  }
}

}  // namespace

absl::StatusOr<v1::ModelInfo> CheckedDescription(v1::ModelInfo description,
                                                 const Signature& model) {
  const bool classifies = description.options().task() == v1::TASK_CLASSIFY;
  for (const auto& [part, agrees] :
       {std::pair("target", description.target() == model.target),
        {"task", classifies == !model.classes.empty()},
        {"targets", std::cmp_equal(description.targets_size(), model.targets.size())},
        {"classes", HasClassesOf(description, model)},
        {"columns", HasColumnsOf(description, model)}}) {
    if (agrees) continue;
    return Failure(Reason::kDamagedModel,
                   std::string("the file's description and its model differ in their ") + part);
  }
  for (size_t k = 0; v1::ModelInfo & target : *description.mutable_targets()) {
    GPSERVE_ASSIGN_OR_RETURN(target, CheckedDescription(target, model.targets[k++]));
  }
  ZeroWhatIsNotFinite(description);
  return description;
}

}  // namespace gpserve::server
