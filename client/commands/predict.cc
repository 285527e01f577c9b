#include <algorithm>
#include <deque>
#include <future>
#include <map>
#include <utility>

#include "client/commands/inquiry.h"
#include "client/output/description.h"

namespace gpserve::client {
namespace {

// While these are with the server or being formatted, the next batch is read.
constexpr size_t kBatchesInFlight = 3;
constexpr size_t kBatchRows = 4096;
constexpr size_t kBatchAnswerValues = 1 << 18;

struct BatchSize {
  size_t rows;
  size_t bytes = BatchReader::kMessageBytes;
};

// Draws of a function are joint, so their rows must go in one request.
constexpr BatchSize kUnsplit = {SIZE_MAX, BatchReader::kLargestMessageBytes};

BatchSize SizeFor(size_t values_per_row) {
  return {std::clamp<size_t>(kBatchAnswerValues / (values_per_row + 1), 1, kBatchRows)};
}

struct Answer {
  std::string text;
  size_t flagged;
  google::protobuf::Map<std::string, uint32_t> unseen_categories;
};

template <typename Request>
Answer Ask(const Inquiry& inquiry, const Request& asked, Batch batch, Format format) {
  Sheet kept = inquiry.TakeKept(batch);
  const Request request = inquiry.Request(asked, batch);
  const auto response = Locating(inquiry.reader(), batch.lines, batch.first_row,
                                 [&] { return inquiry.connection().Call(request); });
  const Sheet sheet = Tabulate(inquiry.model(), request, response, std::move(kept));
  Answer answer{sheet.Render(format, batch.first_row == 0),
                static_cast<size_t>(response.bad_rows_size()),
                {}};
  if constexpr (requires { response.unseen_categories(); })
    answer.unseen_categories = response.unseen_categories();
  return answer;
}

// Prints an answer for each row, in order and in constant memory.
template <typename Request>
void Stream(const Inquiry& inquiry, BatchReader batches, BatchSize size, Request asked,
            Format format) {
  asked.set_bad_rows(inquiry.bad_rows());
  size_t flagged = 0;
  std::map<std::string, size_t> unseen;
  std::deque<std::future<Answer>> pending;
  const auto print_until = [&](size_t left) {
    for (; pending.size() > left; pending.pop_front()) {
      const Answer answer = pending.front().get();
      Print(answer.text);
      flagged += answer.flagged;
      for (const auto& [column, count] : answer.unseen_categories) unseen[column] += count;
    }
  };
  while (std::optional<Batch> batch = batches.Next(size.rows, size.bytes)) {
    print_until(kBatchesInFlight - 1);
    pending.push_back(std::async(std::launch::async, Ask<Request>, std::cref(inquiry),
                                 std::cref(asked), *std::move(batch), format));
  }
  print_until(0);
  Print(Sheet::Ending(format));
  if (flagged > 0) Note("flagged " + Counted(flagged, "bad row") + " in the column \"error\"");
  for (const auto& [column, count] : unseen) Note(NoteOnUnseen(column, count));
}

}  // namespace

void Predict(const Common& common, const Question& question, const v1::PredictProbaRequest& asked) {
  Inquiry inquiry(common.endpoint, question);
  if (!inquiry.model().targets().empty()) {
    throw Failure("{0} has several targets; ask it with `gpserve density {0}`", question.model);
  }
  if (!inquiry.is_classifier()) {
    throw Failure("{0} is not a classifier; ask it with `gpserve density {0}`", question.model);
  }
  Stream(inquiry, inquiry.Batches(/*with_target=*/false), SizeFor(inquiry.model().classes_size()),
         asked, common.format);
}

void Explain(const Common& common, const Question& question, const v1::ExplainRequest& asked) {
  constexpr size_t kRows = 64;  // each takes milliseconds
  Inquiry inquiry(common.endpoint, question);
  Stream(inquiry, inquiry.Batches(/*with_target=*/false), {kRows}, asked, common.format);
}

void Density(const Common& common, const Question& question, v1::ConditionalDensityRequest asked) {
  Inquiry inquiry(common.endpoint, question);
  if (inquiry.is_classifier()) {
    throw Failure("{0} is a classifier; ask it with `gpserve predict {0}`", question.model);
  }
  const size_t grid = asked.grid_size() + asked.grid_points();
  const bool with_target = grid == 0 && inquiry.has_target();
  if ((asked.anomaly() || (asked.band() != 0 && grid == 0)) && !with_target) {
    throw Failure("{} a value of the target {} in each row",
                  asked.anomaly() ? "--anomaly needs" : "--band needs --grid, or",
                  Quoted(inquiry.model().target()));
  }
  if (grid == 0) AskForDefaults(asked);
  size_t values = 0;
  for (const v1::ModelInfo* each : files::TargetsOf(inquiry.model()))
    values += (4 * grid) + asked.samples() + asked.quantiles_size() + each->classes_size();
  // Each row of these may take milliseconds.
  if (!asked.given().empty() || !(asked.event().empty() || inquiry.model().targets().empty()))
    values += 1000;
  Stream(inquiry, inquiry.Batches(with_target),
         asked.function_draws() > 0 ? kUnsplit : SizeFor(values), asked, common.format);
}

void Total(const Common& common, const Question& question, const std::string& by,
           const v1::ConditionalDensityRequest& asked) {
  Inquiry inquiry(common.endpoint, question);
  v1::TotalRequest request;
  request.set_model(Reference(inquiry.model()));
  request.set_by(by);
  *request.mutable_quantiles() = asked.quantiles();
  request.set_samples(asked.samples());
  request.set_seed(asked.seed());
  *request.mutable_given() = asked.given();
  std::vector<ColumnPlan> plans =
      inquiry.Plans(inquiry.model(), /*with_target=*/!asked.given().empty());
  if (!by.empty()) plans.insert(plans.begin(), {by, Packing::kText});
  Tabulate(inquiry.model(), request, inquiry.Upload(request, plans)).Print(common.format);
}

}  // namespace gpserve::client
