#pragma once

#include "core/model/classifier_model.h"
#include "core/model/density_model.h"

namespace gpserve {

// Model::Suggest, for each kind of model.
absl::StatusOr<SuggestAnswer> SuggestFrom(const ClassifierModel& model, const Table& candidates,
                                          const SuggestQuery& query);
absl::StatusOr<SuggestAnswer> SuggestFrom(const DensityModel& model, const Table& candidates,
                                          const SuggestQuery& query);

}  // namespace gpserve
