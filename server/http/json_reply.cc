#include "server/http/json_reply.h"

#include <utility>
#include <vector>

namespace gpserve::server {
namespace {

// Writes the rows of some outputs.
class RowWriter {
 public:
  explicit RowWriter(const Outputs& all)
      : all_(all), targets_(all.targets.begin(), all.targets.end()) {
    keys_.reserve(all.axes.size());
    for (const Axis& axis : all.axes) {
      std::vector<std::string>& keys = keys_.emplace_back(axis.labels);
      for (const double number : axis.numbers) keys.push_back(NumberText(number));
    }
  }

  absl::Status Write(int row, ReplyWriter& json) const {
    json.OpenObject();
    for (const Output& output : all_.outputs) {
      json.Key(output.name);
      if (output.length) output.axis ? json.OpenObject() : json.OpenArray();
      GPSERVE_RETURN_IF_ERROR(output.axis ? json.Entries(output, row, keys_[*output.axis])
                                          : json.Entries(output, row));
      if (output.length) json.Close();
    }
    if (!targets_.empty()) {
      json.Key("targets").OpenObject();
      for (const RowWriter& target : targets_) {
        json.Key(target.all_.target);
        GPSERVE_RETURN_IF_ERROR(target.Write(row, json));
      }
      json.Close();
    }
    json.Close();
    return absl::OkStatus();
  }

 private:
  const Outputs& all_;
  std::vector<std::vector<std::string>> keys_;  // of each axis
  std::vector<RowWriter> targets_;
};

}  // namespace

absl::Status ReplyWriter::Entries(const Output& output, int row,
                                  std::span<const std::string> keys) {
  constexpr size_t kBytesBetweenLooks = 4 << 10;
  const int entries = output.length ? output.length(row) : 1;
  for (int entry = 0; entry < entries; ++entry) {
    if (!keys.empty()) Key(keys[entry]);
    output.write(*this, row, entry);
    if (size() < charged_ + kBytesBetweenLooks) continue;
    if (call_.Abandoned()) return absl::CancelledError();
    // Twice, because a reallocation holds two copies of the text.
    GPSERVE_RETURN_IF_ERROR(call_.memory().Grow(2 * (size() - charged_)));
    charged_ = size();
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> ToRows(const Outputs& all, std::span<const v1::BadRow> bad_rows,
                                   Call& call) {
  const RowWriter writer(all);
  ReplyWriter json(call);
  json.OpenObject();
  json.Key("model").OpenObject();
  json.Key("name").Text(all.model->name());
  json.Key("version").Integer(all.model->version());
  json.Close();
  json.Key("rows").OpenArray();
  for (uint32_t place = 1, row = 0; std::cmp_less(row, all.rows) || !bad_rows.empty(); ++place) {
    if (bad_rows.empty() || (bad_rows.front().row() != place && std::cmp_less(row, all.rows))) {
      GPSERVE_RETURN_IF_ERROR(writer.Write(static_cast<int>(row++), json));
      continue;
    }
    json.OpenObject();
    json.Key("error").Text(bad_rows.front().reason());
    json.Close();
    bad_rows = bad_rows.subspan(1);
  }
  json.Close();
  if (all.unseen_categories != nullptr && !all.unseen_categories->empty()) {
    json.Key("unseenCategories").OpenObject();
    for (const auto& [column, cells] : *all.unseen_categories) json.Key(column).Integer(cells);
    json.Close();
  }
  json.Close();
  return json.Take();
}

}  // namespace gpserve::server
