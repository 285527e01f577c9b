#pragma once

#include <memory>
#include <string>

#include "core/data/categories.h"
#include "core/model/model.h"
#include "core/models/classifier/classifier.h"

namespace gpserve {

class ClassifierModel final : public Model {
 public:
  ClassifierModel(InputSpace inputs, std::string target, Categories labels, Classifier classifier);
  explicit ClassifierModel(RecordReader saved);

  absl::StatusOr<ClassAnswer> PredictProba(const Table& rows,
                                           const ClassQuery& query) const override;
  absl::StatusOr<DensityAnswer> ConditionalDensity(const Table& rows,
                                                   const DensityQuery& query) const override;
  absl::StatusOr<SuggestAnswer> Suggest(const Table& candidates,
                                        const SuggestQuery& query) const override;
  std::unique_ptr<Evaluator> NewEvaluator() const override;
  Record Save() const override;

  const InputSpace& inputs() const { return inputs_; }
  const std::string& target() const { return target_; }
  const Categories& labels() const { return labels_; }
  const Classifier& classifier() const { return classifier_; }

 private:
  void AddBlock(const InputBlock& block, double band, ClassAnswer& answer) const;

  InputSpace inputs_;
  std::string target_;
  Categories labels_;
  Classifier classifier_;
};

}  // namespace gpserve
