#include <algorithm>
#include <cmath>
#include <utility>

#include "core/api/guarded.h"
#include "core/data/errors.h"
#include "core/joint/class_univariate.h"
#include "core/math/special.h"
#include "core/models/classifier/classifier.h"
#include "core/predict/objective.h"
#include "core/predict/query_checks.h"
#include "core/predict/recalibration_fit.h"
#include "core/predict/tally.h"

namespace gpserve {
namespace {

// The stack's GP, or null.
const Classifier* GpOf(const Stack<Classifier>& stack) {
  return stack.Find([](const Classifier& each) { return !each.members().empty(); });
}

Matrix MixedLogProbabilities(const Stack<Classifier>& stack, const InputBlock& block) {
  Matrix all(block.rows(), stack.baseline().classes());
  ForEachRun(block, [&](size_t first, const InputBlock& run) {
    const RowKind kind = run.row_context(0).kind;
    auto sums = all.middleRows(static_cast<Index>(first), static_cast<Index>(run.rows()));
    for (bool started = false; const auto* member : stack.MembersFor(kind)) {
      const Matrix own =
          member
              ->Seeing(run,
                       [&](const InputBlock& seen) { return member->model.LogProbabilities(seen); })
              .array() +
          std::log(member->weight(kind));
      sums = std::exchange(started, true) ? Matrix(sums.binaryExpr(own, &LogAdd)) : own;
    }
  });
  for (Index i = 0; const auto& [share_of_model, labels] : block.repeats) {
    auto row = all.row(i++);
    row.array() += std::log(share_of_model);
    for (const auto& [label, share] : labels) {
      double& own =
          row[static_cast<Index>(std::clamp(label, 0.0, static_cast<double>(row.size() - 1)))];
      own = LogAdd(own, std::log(share));
    }
  }
  return all.cwiseMin(0);  // rounding can take a sum just past 1
}

// Members that were fitted to the same rows err together, so the ends of their bands are averaged.
Matrix MixedBand(const Stack<Classifier>& stack, const InputBlock& row, double mass) {
  const RowKind kind = row.row_context(0).kind;
  // That the baseline answers does not say that the predictors are known to be idle.
  if (stack.members.front().weight(kind) == 1 && GpOf(stack) != nullptr)
    return GpOf(stack)->Band(row, mass);
  Matrix band = Matrix::Zero(2, stack.baseline().classes());
  for (const auto* member : stack.MembersFor(kind))
    band += member->weight(kind) * member->Seeing(row, [&](const InputBlock& seen) {
      return member->model.Band(seen, mass);
    });
  return band.cwiseMin(1);
}

struct Parts {
  InputSpace inputs;
  std::string target;
  Categories labels;
  Stack<Classifier> stack;
  std::optional<ClassRecalibration> recalibration = {};

  Matrix LogProbabilities(const InputBlock& block) const {
    Matrix all = MixedLogProbabilities(stack, block);
    for (Index i = 0; recalibration && i < all.rows(); ++i)
      recalibration->Apply(SpanOf(all.row(i)));
    return all;
  }

  Matrix Band(const InputBlock& row, double mass) const {
    Matrix ends = MixedBand(stack, row, mass);
    if (recalibration)
      recalibration->ApplyWithBand(SpanOf(MixedLogProbabilities(stack, row)), SpanOf(ends));
    return ends;
  }

  absl::StatusOr<std::vector<double>> Codes(const Table& rows, size_t first_row) const {
    GPSERVE_ASSIGN_OR_RETURN(const Column* column, rows.Find(target));
    std::vector<double> codes = labels.Codes(*column);
    if (const auto odd = std::ranges::find(codes, Categories::kUnseen); odd != codes.end()) {
      const auto row = static_cast<size_t>(odd - codes.begin());
      const std::string text =
          column->is_text() ? column->text[row] : FormatNumber(column->numbers[row]);
      return CellError(target, first_row + row,
                       Quoted(text) +
                           " is not a class of this model, which gives it no probability; drop the "
                           "row, or fit again with that class");
    }
    return codes;
  }

  // Calls visit(log probabilities, class) for each row in turn. The class is NaN if the row has
  // none.
  absl::Status ForEachLabelled(
      const Table& rows, size_t first_row,
      absl::FunctionRef<void(std::span<const double>, double)> visit) const {
    GPSERVE_ASSIGN_OR_RETURN(const std::vector<double> codes, Codes(rows, first_row));
    const auto score = [&](const InputBlock& block) {
      const Matrix log_probabilities = LogProbabilities(block);
      for (size_t i = 0; i < block.rows(); ++i)
        visit(SpanOf(log_probabilities.row(static_cast<Index>(i))), codes[block.first + i]);
    };
    return inputs.ForEachBlock(rows, rows.rows(), first_row, score).status();
  }
};

class ClassEvaluator final : public TallyingEvaluator<ClassTally> {
 public:
  ClassEvaluator(const Parts& model, const ClassTally& empty, std::optional<size_t> positive)
      : TallyingEvaluator(model.inputs.row_contexts(), empty, empty),
        model_(model),
        log_frequencies_(model.stack.baseline().frequencies().array().log()),
        positive_(positive) {}

  absl::StatusOr<Evaluation> Result() const override {
    GPSERVE_ASSIGN_OR_RETURN(Evaluation evaluation, TallyingEvaluator::Result());
    if (positive_) evaluation.positive = model_.labels.labels()[*positive_];
    return evaluation;
  }

 private:
  absl::Status Score(const Table& rows, size_t first_row) override {
    return model_.ForEachLabelled(
        rows, first_row, [&](std::span<const double> log_probabilities, double label) {
          const double count = Count(label);
          if (count == 0) return;
          model_tally_.Add(log_probabilities, static_cast<size_t>(label), count);
          baseline_tally_.Add(SpanOf(log_frequencies_), static_cast<size_t>(label), count);
        });
  }

  const Parts& model_;
  Vector log_frequencies_;
  std::optional<size_t> positive_;
};

absl::StatusOr<Labelling> LabellingOf(const Categories& classes, const std::string& positive,
                                      std::optional<double> threshold) {
  const bool in_range = !threshold || (*threshold >= 0 && *threshold <= 1);
  GPSERVE_RETURN_IF_ERROR(
      Enforce({{!in_range, "the threshold must lie between 0 and 1"},
               {threshold && positive.empty() && classes.size() > 2,
                "among more than two classes, say which one the threshold is for"}}));
  if (positive.empty())
    return Labelling{classes.size() == 2 ? std::optional<size_t>(1) : std::nullopt, threshold};
  GPSERVE_ASSIGN_OR_RETURN(const Index index, FindClass(classes, positive));
  return Labelling{index, threshold};
}

class ClassifierModel final : public Predictive {
 public:
  explicit ClassifierModel(Parts parts) : parts_(std::move(parts)) {
    for (const auto& member : parts_.stack.members)
      RecordReader::Require(std::cmp_equal(parts_.labels.size(), member.model.classes()), "labels");
  }

  const InputSpace& inputs() const override { return parts_.inputs; }
  const Categories* classes() const override { return &parts_.labels; }
  Matrix Answers(const InputBlock& block, std::optional<double> /*level*/) const override {
    return parts_.LogProbabilities(block).unaryExpr(
        [](double log_probability) { return std::exp(log_probability); });
  }

  Matrix Bands(const InputBlock& block, double mass) const override {
    Matrix ends(block.rows(), 2 * parts_.labels.size());
    for (size_t i = 0; i < block.rows(); ++i) {
      Supervisor::Checkpoint();
      ends.row(static_cast<Index>(i)) = parts_.Band(block.Rows(i, 1), mass).reshaped().transpose();
    }
    return ends;
  }

  absl::StatusOr<ClassAnswer> PredictProba(const Table& rows,
                                           const ClassQuery& query) const override {
    return Guarded([&]() -> absl::StatusOr<ClassAnswer> {
      const Categories& labels = parts_.labels;
      const size_t count = RowsAskedAbout(rows, 0);
      GPSERVE_RETURN_IF_ERROR(CheckQuery(query, count, labels.size()));
      GPSERVE_ASSIGN_OR_RETURN(const Labelling labelling,
                               LabellingOf(labels, query.positive, query.threshold));
      ClassAnswer answer;
      answer.classes.reserve(labels.size());
      for (const std::string& label : labels.labels()) {
        answer.classes.push_back({.label = label});
        answer.classes.back().probability.reserve(count);
        answer.classes.back().log_probability.reserve(count);
      }
      const auto add = [&](const InputBlock& block) {
        AddBlock(block, query.band, labelling, answer);
      };
      GPSERVE_ASSIGN_OR_RETURN(answer.unseen_categories,
                               inputs().ForEachBlock(rows, count, query.first_row, add));
      return answer;
    });
  }

  absl::StatusOr<DensityAnswer> ConditionalDensity(const Table& /*rows*/,
                                                   const DensityQuery& /*query*/) const override {
    return absl::FailedPreconditionError(
        "this model is a classifier; call PredictProba (gpserve predict), or fit it again with the "
        "task density");
  }

  void ForEachUnivariate(const InputBlock& block, Visitor visit) const override {
    const Matrix log_probabilities = parts_.LogProbabilities(block);
    for (size_t i = 0; i < block.rows(); ++i)
      visit(i, ClassUnivariate(SpanOf(log_probabilities.row(static_cast<Index>(i)))));
  }

  absl::StatusOr<std::unique_ptr<Objective>> ObjectiveOf(Goal goal,
                                                         const std::string& label) const override {
    const Classifier* gp = GpOf(parts_.stack);
    if (!inputs().monotone().empty())
      return absl::FailedPreconditionError(
          "a model with monotone columns cannot suggest; fit it again without them");
    if (gp == nullptr) return NoPredictors();
    if (IsSearch(goal) && label.empty()) {
      return absl::InvalidArgumentError(
          "a classifier maximises or minimises the probability of a class; give its label, such "
          "as " +
          Quoted(parts_.labels.labels().back()));
    }
    GPSERVE_ASSIGN_OR_RETURN(const Index index,
                             IsSearch(goal) ? FindClass(parts_.labels, label) : 0);
    return gp->ObjectiveOf(index);
  }

  absl::StatusOr<std::vector<double>> LogScores(const Table& rows,
                                                uint64_t first_row) const override {
    std::vector<double> scores;
    const auto add = [&](std::span<const double> log_probabilities, double label) {
      scores.push_back(std::isnan(label) ? label : log_probabilities[static_cast<size_t>(label)]);
    };
    GPSERVE_RETURN_IF_ERROR(Guarded([&] { return parts_.ForEachLabelled(rows, first_row, add); }));
    return scores;
  }

  Record Save() const override {
    return RecordOf("inputs", parts_.inputs, "target", parts_.target, "labels", parts_.labels,
                    "stack", parts_.stack, "recalibration", parts_.recalibration);
  }

 private:
  absl::StatusOr<std::vector<double>> Targets(const Table& rows,
                                              uint64_t first_row) const override {
    return parts_.Codes(rows, first_row);
  }

  absl::Status Score(const Table& rows, uint64_t first_row,
                     std::vector<RowScore>& scores) const override {
    GPSERVE_ASSIGN_OR_RETURN(const std::vector<double> logs, LogScores(rows, first_row));
    for (size_t i = 0; i < logs.size(); ++i) scores[i].log_loss = -logs[i];
    return absl::OkStatus();
  }

  absl::StatusOr<Calibrated> Recalibrate(const Table& rows,
                                         const std::vector<RowScore>& unscored) const override {
    if (!inputs().monotone().empty() && parts_.labels.size() > 2)
      return absl::FailedPreconditionError(
          "among more than two classes, calibrating could turn a monotone effect; update the "
          "model, or fit it again");
    Matrix all(rows.rows(), parts_.labels.size());
    const auto add = [&](const InputBlock& block) {
      all.middleRows(static_cast<Index>(block.first), static_cast<Index>(block.rows())) =
          parts_.LogProbabilities(block);
    };
    GPSERVE_RETURN_IF_ERROR(inputs().ForEachBlock(rows, rows.rows(), 0, add).status());
    return FitRecalibration(all, unscored,
                            parts_.recalibration.value_or(ClassRecalibration{
                                .offsets = std::vector<double>(parts_.labels.size())}));
  }

  absl::StatusOr<std::unique_ptr<Evaluator>> EvaluateAll(
      const EvaluationQuery& query) const override {
    GPSERVE_ASSIGN_OR_RETURN(Labelling labelling,
                             LabellingOf(parts_.labels, query.positive, query.threshold));
    // A common class is easy to find, so its scores flatter. A threshold keeps the class that it
    // has in a prediction.
    if (const auto& shares = parts_.stack.baseline().frequencies();
        shares.size() == 2 && shares[0] < shares[1] && query.positive.empty() && !query.threshold)
      labelling.positive = 0;
    GPSERVE_RETURN_IF_ERROR(labelling.TakeCosts(query.miss_cost, query.alarm_cost));
    if (!query.quantiles.empty())
      return absl::InvalidArgumentError("quantiles are only for a numeric target; leave them out");
    // Segments may be many, so each keeps fewer scores.
    return std::make_unique<ClassEvaluator>(
        parts_, ClassTally(parts_.labels.labels(), labelling, query.by.empty() ? 200'000 : 4'000),
        labelling.positive);
  }

  void AddBlock(const InputBlock& block, double band, Labelling labelling,
                ClassAnswer& answer) const {
    const Matrix log_probabilities = parts_.LogProbabilities(block);
    for (size_t i = 0; i < block.rows(); ++i) {
      const auto row = SpanOf(log_probabilities.row(static_cast<Index>(i)));
      answer.most_probable.push_back(labelling.Of(row));
      if (band > 0) Supervisor::Checkpoint();
      const Matrix ends = band > 0 ? parts_.Band(block.Rows(i, 1), band) : Matrix();
      for (size_t c = 0; c < row.size(); ++c) {
        ClassProbabilities& of_class = answer.classes[c];
        const double probability = std::exp(row[c]);
        of_class.log_probability.push_back(row[c]);
        of_class.probability.push_back(probability);
        if (band == 0) continue;
        // The mean of a very skewed posterior can lie outside its central interval.
        of_class.low.push_back(std::min(ends(0, static_cast<Index>(c)), probability));
        of_class.high.push_back(std::max(ends(1, static_cast<Index>(c)), probability));
      }
    }
    answer.novelty.insert(answer.novelty.end(), block.novelty.begin(), block.novelty.end());
  }

  Parts parts_;
};

}  // namespace

std::shared_ptr<const Predictive> ClassifierModelOf(InputSpace inputs, std::string target,
                                                    Categories labels, Stack<Classifier> stack) {
  return std::make_shared<ClassifierModel>(
      Parts{std::move(inputs), std::move(target), std::move(labels), std::move(stack)});
}

std::shared_ptr<const Predictive> LoadClassifierModel(RecordReader saved) {
  InputSpace inputs(saved.Child("inputs"));
  auto stack = Stack<Classifier>::Load(saved.Child("stack"), inputs.dimensions());
  Parts parts{std::move(inputs), saved.Text("target"), Categories(saved.Child("labels")),
              std::move(stack)};
  if (saved.Has("recalibration"))
    parts.recalibration =
        ClassRecalibration::Load(saved.Child("recalibration"), parts.labels.size());
  return std::make_shared<ClassifierModel>(std::move(parts));
}

}  // namespace gpserve
