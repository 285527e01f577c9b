#include <utility>

#include "client/commands/inquiry.h"
#include "client/output/description.h"

namespace gpserve::client {

void Suggest(const Common& common, const Question& question, v1::SuggestRequest asked) {
  Inquiry inquiry(common.endpoint, question);
  Batch batch = inquiry.Batches(/*with_target=*/false).All();
  const Sheet kept = inquiry.TakeKept(batch);
  asked.set_model(Reference(inquiry.model()));
  *asked.mutable_candidates() = std::move(batch.table);
  const v1::SuggestResponse response =
      Locating(inquiry.reader(), batch.lines, 0, [&] { return inquiry.connection().Call(asked); });

  std::vector<size_t> chosen;
  for (const v1::Suggestion& each : response.suggestions()) chosen.push_back(each.row() - 1);
  Sheet sheet;
  sheet.Add("row", response.suggestions(), &v1::Suggestion::row);
  sheet.Add("score", response.suggestions(), &v1::Suggestion::score);
  sheet.Prepend(kept.Select(chosen));
  sheet.Print(common.format);
}

}  // namespace gpserve::client
