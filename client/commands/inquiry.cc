#include "client/commands/inquiry.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "client/output/description.h"

namespace gpserve::client {
namespace {

template <typename Request>
Request WithRows(Request request, const v1::ModelInfo& model, Batch& batch) {
  request.set_model(Reference(model));
  request.set_first_row(batch.first_row);
  *request.mutable_table() = std::move(batch.table);
  return request;
}

}  // namespace

Inquiry::Inquiry(const Endpoint& endpoint, const Question& question)
    : connection_(endpoint),
      model_(connection_.GetModel(question.model)),
      reader_(RowsOf(question.source, ColumnNames(model_))),
      keep_(reader_.Resolve(question.keep)),
      notation_(question.source.notation),
      bad_rows_(question.source.file.bad_rows()) {
  AllowCategories(model_, reader_);
}

std::vector<ColumnPlan> Inquiry::Plans(const v1::ModelInfo& model, bool with_target) const {
  std::vector<ColumnPlan> plans = PredictorPlans(model, reader_);
  if (const std::string& marks = model.options().censored();
      with_target && !marks.empty() && reader_.Has(marks))
    plans.push_back({marks, Packing::kText});
  if (with_target) std::ranges::copy(TargetPlans(model, reader_), std::back_inserter(plans));
  return plans;
}

std::vector<ColumnPlan> Inquiry::PlansWithCounts(const v1::ModelInfo& model,
                                                 bool with_target) const {
  std::vector<ColumnPlan> plans = Plans(model, with_target);
  if (const std::string& counts = model.options().count(); !counts.empty() && reader_.Has(counts))
    plans.push_back({counts, Packing::kCompact});
  return plans;
}

BatchReader Inquiry::Batches(bool with_target) {
  std::vector<ColumnPlan> plans = Plans(model_, with_target);
  for (const std::string& name : keep_) plans.push_back({name, Packing::kText});
  return {reader_, plans, notation_};
}

Sheet Inquiry::TakeKept(Batch& batch) const {
  auto& columns = *batch.table.mutable_columns();
  const auto first_kept = columns.end() - std::ssize(keep_);
  Sheet kept;
  for (auto column = first_kept; column != columns.end(); ++column) {
    kept.Add(column->name(), column->text());
  }
  columns.erase(first_kept, columns.end());
  return kept;
}

v1::PredictProbaRequest Inquiry::Request(v1::PredictProbaRequest asked, Batch& batch) const {
  return WithRows(std::move(asked), model_, batch);
}

v1::ConditionalDensityRequest Inquiry::Request(v1::ConditionalDensityRequest asked,
                                               Batch& batch) const {
  const auto& columns = batch.table.columns();
  const bool has_targets = !columns.empty() && std::ranges::count(files::TargetsOf({}, model_),
                                                                  columns.rbegin()->name()) > 0;
  asked.set_y_from_table(has_targets && HasObservedTarget(asked, model_, reader_));
  return WithRows(std::move(asked), model_, batch);
}

v1::ExplainRequest Inquiry::Request(v1::ExplainRequest asked, Batch& batch) const {
  return WithRows(std::move(asked), model_, batch);
}

template <typename Message>
auto Inquiry::Score(const v1::EvaluateOptions& options) {
  Message asked;
  asked.set_model(Reference(model_));
  *asked.mutable_options() = options;
  std::vector<ColumnPlan> plans = PlansWithCounts(model_, /*with_target=*/true);
  if (!options.by().empty()) plans.push_back({options.by(), Packing::kText});
  return Upload(asked, plans);
}

v1::EvaluateResponse Inquiry::Evaluate(const v1::EvaluateOptions& options) {
  return Score<v1::EvaluateStreamRequest>(options);
}

v1::MonitorResponse Inquiry::Monitor(const v1::EvaluateOptions& options) {
  return Score<v1::MonitorRequest>(options);
}

}  // namespace gpserve::client
