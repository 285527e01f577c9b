#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/model/model.h"
#include "core/models/density/law.h"

namespace gpserve {

// A model of a numeric target.
class DensityModel final : public Model {
 public:
  struct Parts {
    InputSpace inputs;
    std::string target;
    Law law;
    std::shared_ptr<const DensityEstimator> baseline;  // of that law's shape; it takes no features
    // That of a structural model, for the rows in its scope.
    std::optional<Law> structural = {};
    Scope scope = {};
  };

  explicit DensityModel(Parts parts) : parts_(std::move(parts)) {}
  explicit DensityModel(RecordReader saved);

  absl::StatusOr<ClassAnswer> PredictProba(const Table& rows,
                                           const ClassQuery& query) const override;
  absl::StatusOr<DensityAnswer> ConditionalDensity(const Table& rows,
                                                   const DensityQuery& query) const override;
  absl::StatusOr<SuggestAnswer> Suggest(const Table& candidates,
                                        const SuggestQuery& query) const override;
  std::unique_ptr<Evaluator> NewEvaluator() const override;
  Record Save() const override;

  const Parts& parts() const { return parts_; }
  bool IsStructural(const Occasion& occasion) const {
    return parts_.structural && parts_.scope.Has(occasion);
  }
  const Law& LawOf(const Occasion& occasion) const {
    return IsStructural(occasion) ? *parts_.structural : parts_.law;
  }

  // Calls visit(index in the block, distribution) for each row.
  void ForEachRow(const InputBlock& block, Law::Visitor visit) const;

 private:
  // Without predictors, every row has one density.
  Law Ready() const;

  Parts parts_;
  Law ready_ = Ready();
};

}  // namespace gpserve
