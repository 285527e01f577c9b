

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/api/failure.h"
#include "core/data/errors.h"
#include "core/models/classifier/classifier.h"
#include "core/predict/objective.h"
#include "core/predict/query_checks.h"
#include "core/predict/tally.h"

namespace gpserve {
namespace {

struct Parts {
  InputSpace inputs;
  std::string target;
  Categories labels;
  Classifier classifier;
};

class ClassEvaluator final : public TallyingEvaluator<ClassTally> {
 public:
  explicit ClassEvaluator(const Parts& model)
      : model_(model), log_frequencies_(model.classifier.frequencies().array().log()) {}

 private:
  absl::Status Score(const Table& rows, size_t first_row) override {
    GPSERVE_ASSIGN_OR_RETURN(const Column* target, rows.Find(model_.target));
    const std::vector<double> labels = model_.labels.Codes(*target);
    if (const auto odd = std::ranges::find(labels, Categories::kUnseen); odd != labels.end()) {
      const auto row = static_cast<size_t>(odd - labels.begin());
      const std::string text =
          target->is_text() ? target->text[row] : FormatNumber(target->numbers[row]);
      return CellError(target->name, first_row + row,
                       Quoted(text) +
                           " is not a class of this model, which gives it no "
                           "probability; drop the row, or fit again with that class");
    }
    const auto score = [&](const InputBlock& block) {
      const Matrix log_probabilities = model_.classifier.LogProbabilities(block);
      for (size_t i = 0; i < block.rows(); ++i) {
        if (!Count(labels[block.first + i])) continue;
        const auto label = static_cast<size_t>(labels[block.first + i]);
        model_tally_.Add(SpanOf(log_probabilities.row(static_cast<Index>(i))), label);
        baseline_tally_.Add(SpanOf(log_frequencies_), label);
      }
    };
    return model_.inputs.ForEachBlock(rows, rows.rows(), first_row, score).status();
  }

  const Parts& model_;
  Vector log_frequencies_;
};

absl::StatusOr<Index> FindLabel(const Categories& classes, const std::string& label) {
  const std::vector<std::string>& labels = classes.labels();
  if (label.empty()) {
    return absl::InvalidArgumentError(
        "a classifier maximises or minimises the probability of a class; give its label, such as " +
        Quoted(labels.back()));
  }
  const double code = classes.Codes({.name = {}, .numbers = {}, .text = {label}}).front();
  if (code >= 0) return static_cast<Index>(code);
  return absl::InvalidArgumentError("the model has no class " + Quoted(label) +
                                    DidYouMean(label, {labels.begin(), labels.end()}));
}

class ClassifierModel final : public Model, Parts {
 public:
  explicit ClassifierModel(Parts parts) : Parts(std::move(parts)) {}

  absl::StatusOr<ClassAnswer> PredictProba(const Table& rows,
                                           const ClassQuery& query) const override {
    return Guarded([&]() -> absl::StatusOr<ClassAnswer> {
      const size_t count = RowsAskedAbout(rows, 0);
      GPSERVE_RETURN_IF_ERROR(CheckQuery(query, count, labels.size()));
      ClassAnswer answer;
      answer.classes.reserve(labels.size());
      for (const std::string& label : labels.labels()) {
        answer.classes.push_back({.label = label});
        answer.classes.back().probability.reserve(count);
        answer.classes.back().log_probability.reserve(count);
      }
      const auto add = [&](const InputBlock& block) { AddBlock(block, query.band, answer); };
      GPSERVE_ASSIGN_OR_RETURN(answer.unseen_categories,
                               inputs.ForEachBlock(rows, count, query.first_row, add));
      return answer;
    });
  }

  absl::StatusOr<DensityAnswer> ConditionalDensity(const Table& /*rows*/,
                                                   const DensityQuery& /*query*/) const override {
    return absl::FailedPreconditionError(
        "this model is a classifier; call PredictProba (gpserve predict), or fit it again with the "
        "task density");
  }

  absl::StatusOr<SuggestAnswer> Suggest(const Table& candidates,
                                        const SuggestQuery& query) const override {
    if (classifier.members().empty()) return NoPredictors();
    GPSERVE_ASSIGN_OR_RETURN(const Index label,
                             IsSearch(query.goal) ? FindLabel(labels, query.label) : 0);
    return SuggestFrom(*classifier.ObjectiveOf(label), inputs, candidates, query);
  }

  std::unique_ptr<Evaluator> NewEvaluator() const override {
    return std::make_unique<ClassEvaluator>(static_cast<const Parts&>(*this));
  }
  Record Save() const override {
    return RecordOf("inputs", inputs, "target", target, "labels", labels, "classifier", classifier);
  }

 private:
  void AddBlock(const InputBlock& block, double band, ClassAnswer& answer) const {
    const Matrix log_probabilities = classifier.LogProbabilities(block);
    for (size_t i = 0; i < block.rows(); ++i) {
      const auto row = SpanOf(log_probabilities.row(static_cast<Index>(i)));
      answer.most_probable.push_back(std::ranges::max_element(row) - row.begin());
      const Matrix ends = band > 0 ? classifier.Band(block.Rows(i, 1), band) : Matrix();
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
};

}  // namespace

std::shared_ptr<const Model> ClassifierModelOf(InputSpace inputs, std::string target,
                                               Categories labels, Classifier classifier) {
  RecordReader::Require(std::cmp_equal(labels.size(), classifier.classes()), "labels");
  return std::make_shared<ClassifierModel>(
      Parts{std::move(inputs), std::move(target), std::move(labels), std::move(classifier)});
}

std::shared_ptr<const Model> LoadClassifierModel(RecordReader saved) {
  InputSpace inputs(saved.Child("inputs"));
  Classifier classifier(saved.Child("classifier"), inputs.dimensions());
  return ClassifierModelOf(std::move(inputs), saved.Text("target"),
                           Categories(saved.Child("labels")), std::move(classifier));
}

}  // namespace gpserve
