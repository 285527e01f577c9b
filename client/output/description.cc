#include "client/output/description.h"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <cstring>
#include <functional>
#include <map>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/time/time.h"
#include "client/input/cells.h"
#include "client/messages.h"
#include "client/output/json.h"
#include "client/output/model_parts.h"
#include "client/output/sheet.h"
#include "client/rpc/choices.h"
#include "files/plans.h"

namespace gpserve::client {
namespace {

constexpr size_t kListed = 6;

std::string Line(std::string_view heading, std::string_view text) {
  return text.empty() ? "" : fmt::format("  {:<15}{}\n", heading, Printable(text));
}

// Only the first has the heading.
std::string Lines(std::string_view heading, const std::vector<std::string>& texts) {
  std::string lines;
  for (const std::string& text : texts) lines += Line(lines.empty() ? heading : "", text);
  return lines;
}

// The first few of `items`, each as `word` puts it.
template <typename Items, typename Word>
std::string List(const Items& items, Word word, size_t most = kListed) {
  std::vector<std::string> words;
  for (const auto& item : items) words.push_back(word(item));
  if (words.size() > most + 1) {
    const size_t rest = words.size() - most;
    words.resize(most);
    words.push_back(fmt::format("and {} more", rest));
  }
  return absl::StrJoin(words, ", ");
}

std::string Share(std::string_view name, double share) {
  return fmt::format("{} {:.0f}%", name, 100 * share);
}

std::string ShellWord(std::string_view text) {
  std::string word = Printable(text);
  const auto plain = [](char c) { return std::isalnum(c & 0xFF) != 0 || std::strchr("_-./", c); };
  if (std::ranges::all_of(word, plain)) return word;
  return "'" + absl::StrReplaceAll(word, {{"'", "'\\''"}}) + "'";
}

std::string Headline(const v1::ModelInfo& model) {
  const std::map<v1::Task, std::string_view> kinds = {{v1::TASK_CLASSIFY, "classifier"},
                                                      {v1::TASK_REGRESS, "regression"}};
  const auto kind = kinds.find(model.options().task());
  const std::string_view of_one = kind == kinds.end() ? "density" : kind->second;
  return fmt::format("{}: a {} of {}, fitted to {} in {:.2f} s\n", Reference(model),
                     model.targets().empty() ? of_one : "joint model",
                     List(files::TargetsOf({}, model), Quoted, kListed + 1),
                     Counted(model.rows(), "row"), model.fit_seconds());
}

std::string Losses(const v1::ModelInfo& model) {
  std::string rows = model.options().time().empty() ? "" : " on later rows";
  if (model.has_known_group_loss()) rows = " for a new group";
  if (model.has_like_training_loss()) rows = " on later rows";
  const std::string baseline =
      fmt::format(", against {:.3f} for a baseline", model.baseline_loss());
  return Line("Held-out loss",
              fmt::format("{:.3f} nats{}{} (lower is better)", model.held_out_loss(), rows,
                          ByRelevance(model).empty() ? "" : baseline)) +
         Line("", model.has_like_training_loss()
                      ? fmt::format("{:.3f} nats on rows like the training rows",
                                    model.like_training_loss())
                      : "") +
         Line("", model.has_known_group_loss()
                      ? fmt::format("{:.3f} nats for a known group", model.known_group_loss())
                      : "");
}

std::string Targets(const v1::ModelInfo& model) {
  if (model.targets().empty()) return "";
  std::vector<std::string> texts;
  double apart = 0;
  for (const v1::ModelInfo& each : model.targets()) {
    const std::string kind =
        each.classes().empty() ? "a number" : fmt::format("{} classes", each.classes_size());
    texts.push_back(fmt::format("{}: {}; alone {:.3f} nats, against {:.3f}", each.target(), kind,
                                each.held_out_loss(), each.baseline_loss()));
    apart += each.held_out_loss();
  }
  texts.push_back(fmt::format("their dependence gains {:.3f} nats",
                              std::max(apart - model.held_out_loss(), 0.0)));
  return Lines("Targets", texts);
}

std::string Calibration(const v1::ModelInfo& model) {
  if (!model.has_calibration()) return "";
  const v1::CalibrationInfo& last = model.calibration();
  const std::string rows =
      Line("Calibrated",
           fmt::format("from version {}, on {}, worth {:.0f} independent ones", last.from_version(),
                       Counted(last.rows(), "row"), last.effective_rows()));
  if (!last.changed()) return rows + Line("", "nothing was changed: " + last.note());
  const std::string correction =
      model.options().task() == v1::TASK_CLASSIFY
          ? fmt::format("new odds for the classes, and log probabilities times {:.3g}",
                        last.slope())
          : fmt::format("mean times {} plus {}, spread times {}", Rounded(last.slope()),
                        Rounded(last.shift()), Rounded(last.spread()));
  return rows + Line("", correction + ", since the fit") +
         Line("", fmt::format("loss {:.3f} before and {:.3f} after, on those same rows",
                              last.loss_before(), last.loss_after())) +
         Line("", "the held-out loss is that of the fit; judge this version on newer rows");
}

std::string CycleText(const v1::ModelInfo& model, const v1::Cycle& cycle) {
  const std::map<std::string, std::string> calendar = {
      {"1", "day"}, {"7", "week"}, {"365.2", "year"}};
  std::string period = Rounded(cycle.period());
  if (IsDate(model, cycle.column()))
    period = calendar.contains(period) ? calendar.at(period) : period + " days";
  return fmt::format("{} every {}", cycle.column(), period);
}

std::string Structure(const v1::ModelInfo& model) {
  const v1::FitOptions& options = model.options();
  const auto if_named = [](const std::string& column, const std::string& text) {
    return column.empty() ? "" : text;
  };
  const std::string columns = absl::StrJoin(model.group_columns(), ", ");
  const bool found = options.group().empty() && options.groups().empty();
  return Line("Time", if_named(model.time_column(),
                               model.time_column() + ", whose trend is carried forward")) +
         Line("Cycles", List(model.cycles(),
                             [&](const v1::Cycle& cycle) { return CycleText(model, cycle); })) +
         Line("Groups",
              if_named(columns, fmt::format("{}, {} {}", model.groups(),
                                            found ? "of rows that share" : "by", columns))) +
         Line("Exposure",
              if_named(options.exposure(), "the mean is proportional to " + options.exposure())) +
         Line("Censored", if_named(options.censored(), Counted(model.censored_rows(), "row")));
}

// The columns whose text was read as something other than plain numbers.
std::string Formats(const v1::ModelInfo& model) {
  std::map<v1::CellFormat, std::vector<std::string>> names;
  for (const v1::ModelInfo* each : files::TargetsOf(model))
    names[each->target_format()].push_back(each->target());
  for (const v1::ColumnInfo& column : model.columns())
    names[column.format()].push_back(column.name());
  std::string text;
  for (const auto& [format, heading] : {std::pair(v1::CELL_FORMAT_MONEY, "Money"),
                                        {v1::CELL_FORMAT_PERCENT, "Percentages"},
                                        {v1::CELL_FORMAT_DATE, "Dates"},
                                        {v1::CELL_FORMAT_TIME, "Times"}})
    text += Line(heading, List(names[format], std::identity()));
  return text;
}

std::string Directions(const v1::FitOptions& options) {
  std::map<std::string, std::string> words;
  for (const auto& [column, direction] : options.monotone())
    words[column] = direction == v1::DIRECTION_UP ? "up" : "down";
  const std::string& label = options.monotone_label();
  return absl::StrJoin(words, ", ", absl::PairFormatter(" ")) +
         (label.empty() ? "" : ", for " + label);
}

std::string Findings(const v1::ModelInfo& model) {
  std::string text = Line("Task", model.task_reason()) + Losses(model) + Targets(model) +
                     Calibration(model) + Structure(model);
  text += Formats(model) + Lines("Trees", TreesOfParts(model));
  text += Line("Monotone", Directions(model.options()));
  text += Line("Classes", List(model.classes(), [](const v1::ClassInfo& info) {
                 return Share(info.label(), info.frequency());
               }));
  text += Line("Point masses", List(model.masses(), [](const v1::PointMassInfo& mass) {
                 return Share(fmt::format("at {}:", mass.value()), mass.frequency());
               }));
  if (model.rounding_step() > 0) text += Line("Rounded to", Rounded(model.rounding_step()));
  if (model.dropped_rows() > 0) {
    text += Line("Dropped", Counted(model.dropped_rows(), "row") + " without a target");
  }
  if (model.skipped_rows() > 0) text += Line("Skipped", Counted(model.skipped_rows(), "bad row"));
  if (model.copied_rows() > 0) {
    text += Line("Copies", Counted(model.copied_rows(), "row") +
                               " discounted; if they are real repeats, use --count");
  }
  if (model.has_mcmc()) {
    const v1::McmcInfo& mcmc = model.mcmc();
    text += Line(
        "MCMC", fmt::format("{} chains, {} draws, R-hat {:.3f}, effective sample {:.0f}{}",
                            mcmc.chains(), mcmc.draws(), mcmc.r_hat(), mcmc.effective_sample_size(),
                            mcmc.converged() ? "" : ": NOT converged"));
  }
  if (model.has_kept_share()) text += Line("Monotone tails", Share("kept", model.kept_share()));
  for (const std::string& warning : model.warnings()) text += Line("Warning", warning);
  return text;
}

// Columns that are left out for one reason share a line, and so do those with one note.
std::string NotesOnColumns(const v1::ModelInfo& model, const std::vector<size_t>& unnamed_columns) {
  std::map<std::string, std::vector<std::string>> names_by_reason;
  std::map<std::string, std::vector<std::string>> names_by_note;
  for (const v1::ColumnInfo& column : model.columns()) {
    // These have lines of their own.
    const auto& options = model.options();
    if (column.note().empty() || NamesGroups(options, column.name()) ||
        column.name() == options.exposure() || column.name() == options.censored())
      continue;
    (column.kind() == v1::COLUMN_KIND_IGNORED ? names_by_reason : names_by_note)[column.note()]
        .push_back(column.name());
  }
  for (const size_t position : unnamed_columns) {
    names_by_reason[position == 1 ? "an unnamed index" : "no name in the header"].push_back(
        fmt::format("column {}", position));
  }
  std::string text;
  for (const auto& [reason, names] : names_by_reason) {
    text += Line("Left out", List(names, std::identity()) + ": " + reason);
  }
  for (const auto& [note, names] : names_by_note) {
    text += Line("Note", List(names, std::identity()) + ": " + note);
  }
  return text;
}

// The choices, as the flags that would ask for them.
std::string Method(const v1::FitOptions& options) {
  std::vector<const google::protobuf::FieldDescriptor*> fields;
  v1::FitOptions::GetReflection()->ListFields(options, &fields);
  std::vector<std::string> flags;
  for (const auto* field : fields) {
    if (field->enum_type() == nullptr) continue;
    flags.push_back(
        fmt::format("--{} {}", std::string(field->name()),
                    ChoiceName(*v1::FitOptions::GetReflection()->GetEnum(options, field))));
  }
  if (options.anchors() > 0) flags.push_back(fmt::format("--anchors {}", options.anchors()));
  return absl::StrJoin(flags, " ");
}

std::string ValuesSeen(const v1::ModelInfo& model, const v1::ColumnInfo& column) {
  if (column.kind() == v1::COLUMN_KIND_IGNORED) return "";
  if (column.kind() == v1::COLUMN_KIND_TEXT) return "free text";
  if (NamesGroups(model.options(), column.name()))
    return Counted(column.categories(), model.group_columns_size() > 1 ? "kind" : "group");
  if (column.kind() == v1::COLUMN_KIND_CATEGORICAL) {
    if (column.most_common().empty()) return Counted(column.categories(), "kind");
    return fmt::format("{} kinds, most often {}", column.categories(), column.most_common());
  }
  const auto text = [&](double value) {
    if (IsDate(model, column.name())) return FormatDate(value);
    return Rounded(value) + (column.format() == v1::CELL_FORMAT_PERCENT ? "%" : "");
  };
  return fmt::format("{} to {}, median {}", text(column.minimum()), text(column.maximum()),
                     text(column.median()));
}

std::string ColumnTable(const v1::ModelInfo& model) {
  using Column = v1::ColumnInfo;
  const auto used = [](const Column& column, double value) {
    return column.kind() == v1::COLUMN_KIND_IGNORED ? NAN : value;
  };
  const auto& columns = model.columns();
  Sheet sheet;
  sheet.Add("column", columns, [](const Column& c) { return c.name(); });
  sheet.Add("kind", columns, [](const Column& c) { return ChoiceName(c.kind()); });
  sheet.Add("relevance", columns,
            [&](const Column& c) { return used(c, std::round(1000 * c.relevance()) / 1000); });
  sheet.Add("missing", columns, [&](const Column& c) { return used(c, c.missing()); });
  sheet.Add("values", columns, [&](const Column& c) { return ValuesSeen(model, c); });
  sheet.Add("note", columns, [](const Column& c) { return c.note(); });
  return columns.empty() ? "" : '\n' + sheet.Render(Format::kAligned, true);
}

}  // namespace

std::string TimeText(const google::protobuf::Timestamp& time) {
  if (time.seconds() == 0) return "";
  return absl::FormatTime("%Y-%m-%d %H:%M:%SZ", absl::FromUnixSeconds(time.seconds()),
                          absl::UTCTimeZone());
}

std::vector<const v1::ColumnInfo*> ByRelevance(const v1::ModelInfo& model) {
  std::vector<const v1::ColumnInfo*> columns;
  for (const v1::ColumnInfo& column : model.columns()) {
    if (column.kind() != v1::COLUMN_KIND_IGNORED) columns.push_back(&column);
  }
  std::ranges::stable_sort(columns, std::greater(), &v1::ColumnInfo::relevance);
  return columns;
}

bool IsDate(const v1::ModelInfo& model, const std::string& column) {
  for (const v1::ModelInfo* each : files::TargetsOf(model)) {
    if (column == each->target()) return each->target_format() == v1::CELL_FORMAT_DATE;
  }
  return std::ranges::count(model.options().dates(), column) > 0;
}

std::string FitSummary(const v1::ModelInfo& model, std::string_view file,
                       const std::vector<size_t>& unnamed_columns) {
  std::vector<const v1::ColumnInfo*> predictors = ByRelevance(model);
  std::erase_if(predictors, [&](const v1::ColumnInfo* column) {
    return column->relevance() == 0 || NamesGroups(model.options(), column->name()) ||
           column->name() == model.options().exposure();
  });
  const std::string relevance = List(predictors, [](const v1::ColumnInfo* column) {
    return Share(column->name(), column->relevance());
  });
  const char* verb = model.options().task() == v1::TASK_CLASSIFY ? "predict" : "density";
  const std::string arguments = model.name() + ' ' + (file == "-" ? "FILE" : ShellWord(file));
  return Headline(model) + Findings(model) + Line("Relevance", relevance) +
         NotesOnColumns(model, unnamed_columns) +
         Line("Next", fmt::format("gpserve {} {}", verb, arguments)) +
         Line("", "gpserve plot " + arguments);
}

std::string CalibrationSummary(const v1::ModelInfo& model) {
  return Headline(model) + Losses(model) + Calibration(model);
}

std::string Description(const v1::ModelInfo& model) {
  return Headline(model) + Line("Stored", TimeText(model.create_time())) +
         Line("Aliases", absl::StrJoin(model.aliases(), ", ")) + Findings(model) +
         Line("Log evidence", model.targets().empty() ? Rounded(model.log_evidence()) : "") +
         Line("Method", Method(model.options())) + Lines("Plan", PlansOfParts(model)) +
         Lines("Learned", HyperparametersOfParts(model)) + ColumnTable(model);
}

std::string DescriptionJson(const v1::ModelInfo& model) {
  std::map<std::string, double> relevance;
  for (const v1::ColumnInfo* column : ByRelevance(model)) {
    relevance[column->name()] = column->relevance();
  }
  return ToJson(model, {{"relevance", relevance}});
}

}  // namespace gpserve::client
