#include <optional>
#include <utility>

#include "client/commands/inquiry.h"
#include "client/file.h"
#include "client/input/training_reader.h"
#include "client/output/description.h"
#include "client/output/progress_bar.h"

namespace gpserve::client {
namespace {

void ResolveColumnNames(const RowReader& reader, v1::FitOptions& options) {
  for (auto* names : {options.mutable_ignore(), options.mutable_categorical()}) {
    const std::vector<std::string> resolved = reader.Resolve({names->begin(), names->end()});
    names->Assign(resolved.begin(), resolved.end());
  }
}

v1::ModelInfo Upload(const Endpoint& endpoint, const v1::FitRequest& fit, const RowReader& reader,
                     TrainingReader& batches) {
  const ProgressBar bar;
  std::vector<size_t> lines;
  const auto next = [&](v1::FitStreamRequest& message) {
    std::optional<Batch> batch = batches.Next();
    if (!batch) return false;
    if (batch->first_row == 0) *message.mutable_fit() = fit;
    *message.mutable_chunk() = std::move(batch->table);
    lines.insert(lines.end(), batch->lines.begin(), batch->lines.end());
    bar.Show(0, "read " + Counted(lines.size(), "row"));
    return true;
  };
  const auto show = [&](const v1::FitProgress& now) { bar.Show(now.fraction(), now.stage()); };
  return Locating(reader, lines, 0, [&] { return Connection(endpoint).Fit(next, show); });
}

void Inherit(const v1::ModelInfo& model, v1::FitRequest& fit) {
  if (!model.has_stated_options()) {
    throw Failure(
        "{0} was stored without the options that it was given; see `gpserve describe {0}`, and "
        "state them",
        Reference(model));
  }
  v1::FitOptions options = model.stated_options();
  options.MergeFrom(fit.options());
  *fit.mutable_options() = options;
  if (fit.target().empty()) fit.set_target(model.target());
}

}  // namespace

void Fit(const Common& common, const Source& source, v1::FitRequest fit, const std::string& like) {
  if (!like.empty()) Inherit(Connection(common.endpoint).GetModel(like), fit);
  const std::string& path = source.arguments.front();
  RowReader reader(path, {fit.target()});
  ResolveColumnNames(reader, *fit.mutable_options());
  TrainingReader batches(reader, fit, source.decimal_comma);
  fit.mutable_options()->mutable_dates()->Assign(batches.dates().begin(), batches.dates().end());
  const v1::ModelInfo model = Upload(common.endpoint, fit, reader, batches);
  Print(common.json() ? DescriptionJson(model)
                      : FitSummary(model, path, batches.unnamed_columns()));
}

}  // namespace gpserve::client
