#include "client/commands/inquiry.h"
#include "client/file.h"
#include "client/output/description.h"

namespace gpserve::client {
namespace {

std::string PageAbout(const Common& common, const Question& question) {
  Inquiry inquiry(common.endpoint, question);
  v1::ReportRequest asked;
  asked.set_model(Reference(inquiry.model()));
  if (!question.source.arguments.empty())
    return inquiry.Upload(asked, inquiry.PlansWithCounts(inquiry.model(), inquiry.has_target()))
        .html();
  const Producer<v1::ReportRequest> once = [&, sent = false](v1::ReportRequest& message) mutable {
    message = asked;
    return !std::exchange(sent, true);
  };
  return inquiry.connection().Upload(once).html();
}

}  // namespace

void Report(const Common& common, const Question& question, const std::string& path) {
  if (path == "-") return Print(PageAbout(common, question));
  OutputFile file(path, Readers::kUsual);
  file.Write(PageAbout(common, question));
  file.Commit();
}

}  // namespace gpserve::client
