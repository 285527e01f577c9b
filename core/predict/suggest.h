#pragma once

#include "core/models/classifier/classifier_model.h"
#include "core/models/density/density_model.h"

namespace gpserve {

// Model::Suggest, for each kind of model.
absl::StatusOr<SuggestAnswer> SuggestFrom(const ClassifierModel& model, const Table& candidates,
                                          const SuggestQuery& query);
absl::StatusOr<SuggestAnswer> SuggestFrom(const DensityModel& model, const Table& candidates,
                                          const SuggestQuery& query);

}  // namespace gpserve
