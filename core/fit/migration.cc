#include "core/fit/migration.h"

#include <optional>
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

// A member with these weights for rows like the training ones, and for all others.
void AddMember(Record model, bool like_training, bool others, Record& stack) {
  Record& member = stack.children["members"].emplace_back(RecordOf(
      "features", std::vector<double>(), "weights",
      std::vector<double>{like_training ? 1.0 : 0.0, others ? 1.0 : 0.0, others ? 1.0 : 0.0}));
  member.children["model"].push_back(std::move(model));
}

// A model was a GP, and perhaps a structural model that answered for the rows in its scope.
Record StackOf(Record baseline, Record gp, std::optional<Record> structural, const Record& scope) {
  const bool like_training = structural && RecordReader(scope).Count("familiar", 1) == 1;
  const bool others = structural && RecordReader(scope).Count("unfamiliar", 1) == 1;
  Record stack;
  AddMember(std::move(baseline), false, false, stack);
  AddMember(std::move(gp), !like_training, !others, stack);
  if (structural) AddMember(*std::move(structural), like_training, others, stack);
  return stack;
}

Record Take(Record& record, const std::string& name) {
  Record child = std::move(ChildOf(record, name));
  record.children.erase(name);
  return child;
}

Record FrequenciesOf(RecordReader classifier) {
  return RecordOf("link", classifier.Number("link"), "frequencies",
                  classifier.Array("frequencies"));
}

Record StackOfClasses(Record gp) {
  const Record baseline = FrequenciesOf(RecordReader(gp));
  if (!RecordReader(gp).Has("structural"))
    return StackOf(baseline, std::move(gp), std::nullopt, {});
  Record structural = baseline;
  const Record scope =
      Take(structural.children["structural"].emplace_back(Take(gp, "structural")), "scope");
  return StackOf(baseline, std::move(gp), std::move(structural), scope);
}

Record IgnoringFeatures(Record estimator) {
  Record wrapped = RecordOf("law", std::string("baseline"));
  wrapped.children["estimator"].push_back(std::move(estimator));
  return wrapped;
}

Record StackOfNumbers(Record& model, bool has_features) {
  Record gp;
  for (const char* part : {"shape", "shares", "law", "rate", "correction"})
    gp.children.insert(model.children.extract(part));
  Record baseline;
  baseline.children["shape"] = {ChildOf(gp, "shape")};
  baseline.children["law"] = {IgnoringFeatures(Take(model, "baseline"))};
  if (RecordReader(gp).Has("shares"))
    baseline.children["shares"] = {FrequenciesOf(RecordReader(gp).Child("shares"))};
  if (Record& estimator = ChildOf(gp, "law"); RecordReader(estimator).Text("law") == "baseline") {
    estimator = ChildOf(baseline, "law");
  } else if (!has_features) {
    estimator = IgnoringFeatures(estimator);
  }
  if (!RecordReader(model).Has("structural"))
    return StackOf(std::move(baseline), std::move(gp), std::nullopt, {});
  return StackOf(std::move(baseline), std::move(gp), Take(model, "structural"),
                 Take(model, "scope"));
}

}  // namespace

bool NeedsMigration(const Record& record) {
  return !RecordReader(record).Has("stack") && !RecordReader(record).Has("links");
}

Record Migrated(const Record& record) {
  const RecordReader saved(record);
  Record migrated = record;
  MigrateRowContexts(ChildOf(migrated, "inputs"));
  const bool has_features = !saved.Child("inputs").Child("encoder").Children("columns").empty();
  Record stack = saved.Has("classifier") ? StackOfClasses(Take(migrated, "classifier"))
                                         : StackOfNumbers(migrated, has_features);
  migrated.children["stack"].push_back(std::move(stack));
  Put(migrated, "fits_surrogate", true);
  return migrated;
}

}  // namespace gpserve
