#include "core/insight/predictive.h"

#include <algorithm>
#include <cmath>

#include "core/api/guarded.h"
#include "core/data/errors.h"
#include "core/predict/acquisition.h"
#include "core/predict/recalibration_fit.h"

namespace gpserve {
namespace {

constexpr Index kBackgroundRows = 32;

// Kernel herding: each row in turn brings the means of some statistics nearest to those of them
// all.
std::vector<Index> Herd(Matrix statistics, const Vector& shares) {
  std::vector<Index> chosen = Iota(std::min(statistics.rows(), kBackgroundRows));
  if (statistics.rows() <= kBackgroundRows && shares.minCoeff() == shares.maxCoeff()) return chosen;
  chosen.resize(kBackgroundRows);
  statistics.rowwise() -= Eigen::RowVectorXd(shares.transpose().lazyProduct(statistics));
  // Left alone it would choose the same few middling rows, so each pays for being chosen too often.
  const double price = shares.dot(statistics.rowwise().squaredNorm()) + 1e-9;
  Vector excess = -(kBackgroundRows * shares);
  Eigen::RowVectorXd sum = Eigen::RowVectorXd::Zero(statistics.cols());
  for (Index& row : chosen) {
    ((2 * statistics.lazyProduct(sum.transpose())) + (2 * price * excess)).minCoeff(&row);
    sum += statistics.row(row);
    ++excess[row];
  }
  return chosen;
}

// Shares that stay near even, under which the rows' mean is `wanted`. Among so few, one large
// answer of a skewed target would count for many times its due. It descends by exponentiated
// gradients.
Vector SharesWithMean(Matrix rows, const Eigen::RowVectorXd& wanted) {
  constexpr int kSteps = 2000;
  rows.rowwise() -= wanted;
  rows /= rows.rowwise().stableNorm().maxCoeff() + 1e-300;
  const Matrix products = rows.lazyProduct(rows.transpose());
  Vector shares = Vector::Constant(rows.rows(), 1 / static_cast<double>(rows.rows()));
  for (int step = 0; step < kSteps && products.allFinite(); ++step) {
    shares.array() *= Vector(-products.lazyProduct(shares)).array().exp();
    shares /= shares.sum();
  }
  return shares;
}

}  // namespace

Signature Predictive::signature() const {
  Signature names;
  if (classes() != nullptr) names.classes = classes()->labels();
  for (size_t k = 0; k < inputs().encoder().columns(); ++k)
    names.predictors.push_back(inputs().encoder().name_of_column(k));
  names.has_joint_samples = inputs().information().has_value();
  return names;
}

absl::StatusOr<SuggestAnswer> Predictive::Suggest(const Table& candidates,
                                                  const SuggestQuery& query) const {
  return Guarded([&]() -> absl::StatusOr<SuggestAnswer> {
    GPSERVE_ASSIGN_OR_RETURN(auto objective, ObjectiveOf(query.goal, query.label));
    const Aim aim{std::move(objective), &inputs(), inputs().sample(), query.goal};
    return SuggestFrom({&aim, 1}, candidates, query);
  });
}

std::vector<Loading> Predictive::LoadingsOf(const InputBlock& row, double /*group*/) const {
  std::call_once(levered_, [this] { leverage_.emplace(inputs()); });
  return leverage_->LoadingsAt(row.Means());
}

const Predictive::Reference& Predictive::reference() const {
  std::call_once(referenced_, [this] {
    const std::optional<TrainingSample>& training_sample = inputs().training_sample();
    const Features sample = inputs().sample();
    InputBlock rows = InputBlock::Of(sample.rows() > 0 ? FloatMatrix(sample)
                                                       : FloatMatrix::Zero(1, sample.cols()));
    if (training_sample) rows.row_contexts = training_sample->row_contexts;
    const Vector weights = training_sample ? training_sample->counts : Vector::Ones(rows.x.rows());
    const Matrix answers = Answers(rows, std::nullopt);
    const Matrix scaled = (rows.x * inputs().scale().asDiagonal()).cast<double>();
    const auto unit = [](const Matrix& values) {
      return values / std::sqrt(ColumnVariances(values).sum() + 1e-300);
    };
    Matrix statistics(answers.rows(), (2 * scaled.cols()) + answers.cols());
    statistics << unit(scaled), unit(scaled.cwiseAbs()) / 2, unit(answers);
    const Vector shares = weights / weights.sum();
    const std::vector<Index> background = Herd(statistics, shares);
    const Matrix means = answers.leftCols(classes() != nullptr ? answers.cols() : 1);
    reference_ = {std::move(rows), shares, answers, background,
                  SharesWithMean(means(background, Eigen::seqN(0, means.cols())),
                                 shares.transpose().lazyProduct(means))};
  });
  return reference_;
}

InputBlock Predictive::Background() const {
  const Reference& all = reference();
  InputBlock block =
      InputBlock::Of(all.rows.x(all.background, Eigen::seqN(0, all.rows.x.cols())).eval());
  for (const Index row : all.rows.row_contexts.empty() ? std::vector<Index>() : all.background)
    block.row_contexts.push_back(all.rows.row_context(static_cast<size_t>(row)));
  return block;
}

absl::StatusOr<std::vector<RowScore>> Predictive::Unscored(const Table& rows,
                                                           uint64_t first_row) const {
  const RowContextReader& reader = inputs().row_contexts();
  GPSERVE_ASSIGN_OR_RETURN(const std::vector<double> targets, Targets(rows, first_row));
  GPSERVE_ASSIGN_OR_RETURN(const std::vector<double> counts, reader.ReadCounts(rows, first_row));
  GPSERVE_ASSIGN_OR_RETURN(const std::vector<RowContext> contexts, reader.Read(rows, first_row));
  const Column groups = RowContextReader{.group_columns = reader.group_columns}.GroupKeys(rows);
  std::vector<RowScore> scores;
  for (size_t i = 0; i < rows.rows(); ++i) {
    scores.push_back({.target = targets[i],
                      .count = counts[i],
                      .time = RowContextAt(contexts, static_cast<Index>(i)).time,
                      .group = reader.group_columns.empty() ? NAN : groups.numbers[i],
                      .tabulated = !reader.count.empty()});
  }
  return scores;
}

absl::StatusOr<std::vector<RowScore>> Predictive::RowScores(const Table& rows,
                                                            uint64_t first_row) const {
  return Guarded([&]() -> absl::StatusOr<std::vector<RowScore>> {
    GPSERVE_ASSIGN_OR_RETURN(std::vector<RowScore> scores, Unscored(rows, first_row));
    GPSERVE_RETURN_IF_ERROR(Score(rows, first_row, scores));
    return scores;
  });
}

absl::StatusOr<Calibrated> Predictive::Calibrate(const Table& rows) const {
  return Guarded([&]() -> absl::StatusOr<Calibrated> {
    const Supervisor::Loan loan =
        Supervisor::Borrow(3.0 * sizeof(RowScore) * static_cast<double>(rows.rows()));
    GPSERVE_ASSIGN_OR_RETURN(const std::vector<RowScore> all, Unscored(rows, 0));
    GPSERVE_ASSIGN_OR_RETURN(const std::vector<size_t> chosen,
                             CalibrationSample(all, classes() != nullptr ? classes()->size() : 0));
    std::vector<RowScore> sample;
    for (const size_t row : chosen) sample.push_back(all[row]);
    absl::StatusOr<Calibrated> calibrated = Recalibrate(rows.WithRows(chosen), sample);
    // The error should count the rows of the whole table.
    if (FaultOf(calibrated.status())) GPSERVE_RETURN_IF_ERROR(LogScores(rows, 0).status());
    GPSERVE_RETURN_IF_ERROR(calibrated.status());
    Record record = Save();
    if (calibrated->summary.changed) record.children["recalibration"] = {calibrated->record};
    return Calibrated{std::move(record), calibrated->summary};
  });
}

absl::StatusOr<Index> FindClass(const Categories& classes, const std::string& label) {
  const double code = classes.Codes({.name = {}, .numbers = {}, .text = {label}}).front();
  if (code >= 0) return static_cast<Index>(code);
  return absl::InvalidArgumentError(
      "the model has no class " + Quoted(label) +
      DidYouMean(label, {classes.labels().begin(), classes.labels().end()}));
}

}  // namespace gpserve
