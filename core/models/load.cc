#include "core/api/failure.h"
#include "core/math/linear_algebra.h"
#include "core/model/model.h"
#include "core/models/classifier/classifier_model.h"
#include "core/models/density/density_model.h"

namespace gpserve {

absl::StatusOr<std::shared_ptr<const Model>> LoadModel(const Record& record) {
  PrepareBlas();
  auto model = Guarded([&]() -> absl::StatusOr<std::shared_ptr<const Model>> {
    const RecordReader saved(record);
    if (saved.Has("classifier")) return std::make_shared<ClassifierModel>(saved);
    return std::make_shared<DensityModel>(saved);
  });
  // Values that are each valid can still make no density together.
  if (absl::IsInternal(model.status())) return absl::DataLossError(model.status().message());
  return model;
}

}  // namespace gpserve
