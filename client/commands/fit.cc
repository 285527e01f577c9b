// The commands that fit, or make a new version.

#include <algorithm>

#include "client/commands/inquiry.h"
#include "client/output/backtest.h"
#include "client/output/description.h"
#include "client/output/progress_bar.h"
#include "client/plot/pictures.h"

namespace gpserve::client {
namespace {

// The positions, from 1, of columns that hold values but are left out for want of a name.
std::vector<size_t> UnnamedColumns(RowReader& reader) {
  std::vector<size_t> positions;
  for (size_t index = 0; index < reader.header().size(); ++index) {
    const auto is_filled = [&](const Row& row) {
      return !row.cells.empty() && !row.cells[index].empty();
    };
    if (reader.header()[index].empty() && std::ranges::any_of(reader.Sample(), is_filled))
      positions.push_back(index + 1);
  }
  return positions;
}

// Sends the rows, the first of them in a copy of `opening`.
template <typename Message>
auto Upload(const Connection& connection, const Message& opening, const RowReader& reader,
            BatchReader batches) {
  const ProgressBar bar;
  std::vector<size_t> lines;
  const Producer<Message> next = [&](Message& message) {
    std::optional<Batch> batch = batches.Next();
    if (!batch) return false;
    if (batch->first_row == 0) message = opening;
    *message.mutable_chunk() = std::move(batch->table);
    lines.insert(lines.end(), batch->lines.begin(), batch->lines.end());
    bar.Show(0, "read " + Counted(lines.size(), "row"));
    return true;
  };
  const auto show = [&](const v1::FitProgress& now) { bar.Show(now.fraction(), now.stage()); };
  return Locating(reader, lines, 0, [&] { return connection.Fit(next, show); });
}

// Sends a file for a fit, in a stream that starts with open(the request). Returns the outcome, and
// the positions of the unnamed columns.
template <typename Open>
auto UploadForFit(const Common& common, const Source& source, v1::FitRequest fit,
                  const Open& open) {
  const Connection connection(common.endpoint);
  const v1::ModelInfo like = fit.like().empty() ? v1::ModelInfo() : connection.GetModel(fit.like());
  const std::vector<std::string> targets = files::TargetsOf(fit, like);
  fit.mutable_options()->set_bad_rows(source.file.bad_rows());
  v1::FileFormat format = source.file;
  format.set_bad_rows(BadRowsOfFit(fit.options(), like));
  RowReader reader = RowsOf(source.arguments.front(), format, targets);
  const std::vector<size_t> unnamed = UnnamedColumns(reader);
  BatchReader batches =
      BatchesForFit(reader, targets, *fit.mutable_options(), like, source.notation);
  return std::pair(Upload(connection, open(fit), reader, std::move(batches)), unnamed);
}

}  // namespace

void Fit(const Common& common, const Source& source, v1::FitRequest fit) {
  const auto [model, unnamed] =
      UploadForFit(common, source, std::move(fit), [](const v1::FitRequest& resolved) {
        v1::FitStreamRequest opening;
        *opening.mutable_fit() = resolved;
        return opening;
      });
  Print(common.json() ? DescriptionJson(model)
                      : FitSummary(model, source.arguments.front(), unnamed));
}

void Backtest(const Common& common, const Source& source, v1::FitRequest fit,
              const BacktestOptions& options) {
  if (!fit.targets().empty()) throw Failure("a backtest is of one target; give --target once");
  Figure figure(options.picture);  // A bad name should not wait for the fits.
  const auto open = [&](const v1::FitRequest& resolved) {
    v1::BacktestRequest opening = options.asked;
    opening.set_target(resolved.target());
    opening.set_like(resolved.like());
    *opening.mutable_options() = resolved.options();
    return opening;
  };
  const v1::BacktestResult result = UploadForFit(common, source, std::move(fit), open).first;
  PrintBacktest(result, common.format);
  if (!options.plot && options.picture.empty()) return;
  DrawBacktest(result, figure);
  figure.Draw();
}

void Calibrate(const Common& common, const Question& question, v1::CalibrateRequest asked) {
  Inquiry inquiry(common.endpoint, question);
  asked.set_model(question.model);
  const v1::ModelInfo model =
      inquiry.Upload(asked, inquiry.PlansWithCounts(inquiry.model(), /*with_target=*/true));
  Print(common.json() ? DescriptionJson(model) : CalibrationSummary(model));
}

void Update(const Common& common, const Source& source, const v1::UpdateRequest& update) {
  const Connection connection(common.endpoint);
  const v1::ModelInfo earlier = connection.GetModel(update.model());
  const std::string& path = source.arguments.front();
  v1::FileFormat format = source.file;
  format.set_bad_rows(earlier.stated_options().bad_rows());
  RowReader reader = RowsOf(path, format, ColumnNames(earlier));
  AllowCategories(earlier, reader);
  const v1::ModelInfo model =
      Upload(connection, update, reader, BatchesForUpdate(reader, earlier, source.notation));
  Print(common.json() ? DescriptionJson(model) : FitSummary(model, path, {}));
}

}  // namespace gpserve::client
