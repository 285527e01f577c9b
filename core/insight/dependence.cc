// Partial dependence: the answers about the background rows, as one column is set in them all.

#include <algorithm>

#include "core/api/guarded.h"
#include "core/data/errors.h"
#include "core/insight/predictive.h"

namespace gpserve {
namespace {

constexpr double kMass = 0.8;
constexpr size_t kMostValues = 1000;
constexpr size_t kBandedClasses = 128;  // times rows

// The features that one column gives, and the cells from which it gives them.
struct Varied {
  std::vector<Index> features = {};
  Encoder encoder = {};
  Encoder::Cells cells = {};
};

absl::StatusOr<Varied> Vary(const InputSpace& inputs, const Table& values) {
  const std::string& name = values.columns().front().name;
  Varied varied;
  for (Index j = 0; j < inputs.dimensions(); ++j) {
    if (inputs.encoder().name_of_feature(static_cast<size_t>(j)) == name)
      varied.features.push_back(j);
  }
  if (varied.features.empty() && name != inputs.row_contexts().time)
    return ColumnError(name, "it is not a predictor of this model");
  varied.encoder = inputs.encoder().OfFeatures(varied.features);
  GPSERVE_ASSIGN_OR_RETURN(varied.cells, varied.encoder.Read(values, 0));
  return varied;
}

}  // namespace

absl::StatusOr<std::vector<Dependence>> Predictive::DependenceOn(const Column& values) const {
  return Guarded([&]() -> absl::StatusOr<std::vector<Dependence>> {
    GPSERVE_RETURN_IF_ERROR(CheckLimit("values", values.size(), kMostValues));
    GPSERVE_ASSIGN_OR_RETURN(const Table table, Table::Create({values}));
    GPSERVE_ASSIGN_OR_RETURN(const Varied varied, Vary(inputs(), table));
    const RowContextReader& reader = inputs().row_contexts();
    std::vector<Dependence> all;
    for (const std::string& label :
         classes() != nullptr ? classes()->labels() : std::vector<std::string>(1))
      all.push_back({label});

    InputBlock rows = Background();
    const auto mean_of = [&](const Matrix& of_first_rows) -> Eigen::RowVectorXd {
      const auto shares = reference().background_shares.head(of_first_rows.rows());
      return shares.transpose().lazyProduct(of_first_rows) / shares.sum();
    };
    Eigen::RowVectorXf own(varied.features.size());
    for (size_t k = 0; k < values.size(); ++k) {
      Supervisor::Checkpoint();
      varied.encoder.Write(varied.cells, std::array{static_cast<uint32_t>(k)}, kNoDoubt, own);
      if (own.hasNaN()) return CellError(values.name, k, "the model has never seen this value");
      rows.x(Eigen::seqN(0, rows.x.rows()), varied.features).rowwise() = own;
      for (RowContext& row_context : rows.row_contexts) {
        if (values.name == reader.time && !values.is_text()) row_context.time = values.numbers[k];
        // A group with another measurement is another group.
        if (std::ranges::count(reader.group_columns, values.name) > 0)
          row_context.group = RowContext::kNewGroup;
        row_context.kind = reader.KindOf(row_context);
      }
      const Matrix of_rows = Answers(rows, std::nullopt);
      const Eigen::RowVectorXd answers = mean_of(of_rows);
      // A band costs as much as there are classes, so among many a few rows give its width.
      const size_t banded = std::clamp<size_t>(kBandedClasses / all.size(), 1, rows.rows());
      const Eigen::RowVectorXd ends = mean_of(Bands(rows.Rows(0, banded), kMass));
      const Eigen::RowVectorXd shifts =
          answers - mean_of(of_rows.topRows(static_cast<Index>(banded)));
      const auto end = [&](Index c, Index side) {
        return classes() != nullptr ? std::clamp(ends[(2 * c) + side] + shifts[c], 0.0, 1.0)
                                    : ends[side];
      };
      for (Index c = 0; Dependence & each : all) {
        each.answer.push_back(answers[c]);
        each.low.push_back(end(c, 0));
        each.high.push_back(end(c++, 1));
      }
    }
    return all;
  });
}

}  // namespace gpserve
