#pragma once

#include "core/models/density/density_model.h"

namespace gpserve {

// Gathers what a query asks about each row's distribution, and nothing else.
class DensityAnswers {
 public:
  DensityAnswers(const DensityModel& model, const DensityQuery& query, size_t rows);

  void Add(const InputBlock& block);
  // Adds the latent function too. Its variance is the exact one, so all the answers use that.
  void AddWithLatent(const InputBlock& block, const LatentFunction& function);

  DensityAnswer Finish() && { return std::move(answer_); }

 private:
  void AddRow(const InputBlock& block, size_t i, const Distribution& distribution);
  void AddSummaries(size_t row, const Distribution& distribution);
  void AddObserved(double y, const Distribution& distribution, Features completions);
  void AddCurve(const Distribution& distribution);
  void AddBand(double y, const Distribution& distribution, DensityValues& values) const;
  void DrawForBand(Features completions);

  const DensityModel& model_;
  const DensityQuery& query_;
  Densities draws_;  // of the current row
  DensityAnswer answer_;
};

}  // namespace gpserve
