#include "core/fit/migration.h"

#include <string>

#include "core/data/record_reader.h"
#include "core/data/row_context.h"

namespace gpserve {
namespace {

// The one child of that name, which must be there.
Record& ChildOf(Record& record, const std::string& name) {
  RecordReader::Require(record.children[name].size() == 1, name);
  return record.children[name].front();
}

void MigrateRowContexts(Record& inputs) {
  if (!RecordReader(inputs).Has("occasions")) return Put(inputs, "occasions", RowContextReader());
  Record& reader = ChildOf(inputs, "occasions");
  const RecordReader saved(reader);
  const std::string group = saved.Text("group");
  Put(reader, "group_columns", group.empty() ? saved.Texts("shared") : std::vector{group}, "hashed",
      group.empty(), "count", std::string());
}

}  // namespace

std::optional<Record> Migrated(const Record& record) {
  const RecordReader inputs = RecordReader(record).Child("inputs");
  if (inputs.Has("occasions") && inputs.Child("occasions").Has("count")) return std::nullopt;
  Record migrated = record;
  MigrateRowContexts(ChildOf(migrated, "inputs"));
  return migrated;
}

}  // namespace gpserve
