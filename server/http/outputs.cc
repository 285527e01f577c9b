#include "server/http/outputs.h"

#include <algorithm>
#include <utility>

namespace gpserve::server {
namespace {

using Doubles = google::protobuf::RepeatedField<double>;
using Texts = google::protobuf::RepeatedPtrField<std::string>;
template <typename Part>
using Parts = google::protobuf::RepeatedPtrField<Part>;
// One of the lists of numbers that a part of a reply has.
template <typename Part>
using List = const Doubles& (Part::*)() const;

// Each method adds nothing for what was not asked for.
class Collector {
 public:
  explicit Collector(const v1::ModelVersion& model) : all_{.model = &model} {
    constexpr size_t kUsualOutputs = 10;
    all_.outputs.reserve(kUsualOutputs);
    all_.axes.reserve(2);
  }

  void Single(std::string_view name, const Doubles& values) {
    Add(values.size(), {name, [&](JsonWriter& json, int row, int) { json.Number(values[row]); }});
  }

  void Single(std::string_view name, const Texts& values) {
    Add(values.size(), {.name = name,
                        .write = [&](JsonWriter& json, int row, int) { json.Text(values[row]); },
                        .datatype = "BYTES"});
  }

  void Single(std::string_view name, const google::protobuf::RepeatedField<bool>& values) {
    Add(values.size(), {.name = name,
                        .write = [&](JsonWriter& json, int row, int) { json.Bool(values[row]); },
                        .datatype = "BOOL"});
  }

  // A part for each row.
  template <typename Part>
  void Lists(std::string_view name, const Parts<Part>& parts, List<Part> list) {
    if (parts.empty() || (parts[0].*list)().empty()) return;
    Add(parts.size(), {name,
                       [&parts, list](JsonWriter& json, int row, int entry) {
                         json.Number((parts[row].*list)()[entry]);
                       },
                       [&parts, list](int row) { return (parts[row].*list)().size(); }});
  }

  // A part for each entry.
  template <typename Part>
  void Across(std::string_view name, const Parts<Part>& parts, List<Part> list,
              std::optional<size_t> axis) {
    if (parts.empty()) return;
    Add((parts[0].*list)().size(), {name,
                                    [&parts, list](JsonWriter& json, int row, int entry) {
                                      json.Number((parts[entry].*list)()[row]);
                                    },
                                    [&parts](int) { return parts.size(); }, axis});
  }

  // The samples of a target of classes, by their labels.
  void Labels(std::string_view name, const Parts<v1::Numbers>& rows,
              const Parts<v1::ClassProbabilities>& classes) {
    Add(rows.size(), {name,
                      [&](JsonWriter& json, int row, int entry) {
                        json.Text(classes[static_cast<int>(rows[row].values(entry))].label());
                      },
                      [&](int row) { return rows[row].values_size(); }, std::nullopt, "BYTES"});
  }

  void Reasons(const Parts<v1::Reason>& reasons) {
    if (reasons.empty()) return;
    Add(reasons[0].column_size(), {"reasons",
                                   [&](JsonWriter& json, int row, int entry) {
                                     json.OpenObject();
                                     json.Key("column").Text(reasons[entry].column(row));
                                     json.Key("effect").Number(reasons[entry].effect(row));
                                     json.Close();
                                   },
                                   [&](int) { return reasons.size(); }});
  }

  void Target(std::string_view name, Outputs outputs) {
    all_.rows = std::max(all_.rows, outputs.rows);
    all_.targets.emplace_back(std::move(outputs)).target = name;
  }

  template <typename Part, typename Key>
  size_t AddAxis(std::string_view name, const Parts<Part>& parts, Key (Part::*key)() const) {
    Axis& axis = all_.axes.emplace_back(Axis{name});
    for (const Part& part : parts) {
      if constexpr (std::is_same_v<Key, double>) {
        axis.numbers.push_back((part.*key)());
      } else {
        axis.labels.emplace_back((part.*key)());
      }
    }
    return all_.axes.size() - 1;
  }

  Outputs Finish(const google::protobuf::Map<std::string, uint32_t>* unseen_categories = nullptr) {
    all_.unseen_categories = unseen_categories;
    return std::move(all_);
  }

 private:
  void Add(int rows, Output output) {
    if (rows == 0) return;
    all_.rows = rows;
    all_.outputs.push_back(std::move(output));
  }

  Outputs all_;
};

// `as_one_of_several` has what else is said of such a target.
Outputs Collect(const v1::PredictProbaResponse& reply,
                const v1::ConditionalDensityResponse& as_one_of_several =
                    v1::ConditionalDensityResponse::default_instance()) {
  using Class = v1::ClassProbabilities;
  Collector all(reply.model());
  const size_t classes = all.AddAxis("classes", reply.classes(), &Class::label);
  all.Single("label", reply.label());
  all.Across("probability", reply.classes(), &Class::probability, classes);
  all.Across("logProbability", reply.classes(), &Class::log_probability, classes);
  all.Across("low", reply.classes(), &Class::low, classes);
  all.Across("high", reply.classes(), &Class::high, classes);
  all.Single("novelty", reply.novelty());
  all.Single("eventProbability", reply.event_probability());
  all.Single("logDensity", as_one_of_several.at_y().log_density());
  all.Labels("samples", as_one_of_several.samples(), reply.classes());
  return all.Finish(&reply.unseen_categories());
}

Outputs Collect(const v1::ConditionalDensityResponse& reply) {
  using Values = v1::DensityValues;
  struct Names {
    std::string_view at_y;
    std::string_view on_curve;
    List<Values> list;
  };
  static constexpr Names kValues[] = {{"y", "curveY", &Values::y},
                                      {"density", "curveDensity", &Values::density},
                                      {"logDensity", "curveLogDensity", &Values::log_density},
                                      {"cdf", "curveCdf", &Values::cdf},
                                      {"densityLow", "curveDensityLow", &Values::density_low},
                                      {"densityHigh", "curveDensityHigh", &Values::density_high}};
  Collector all(reply.model());
  all.Single("mean", reply.mean());
  all.Single("sd", reply.sd());
  all.Across("quantiles", reply.quantiles(), &v1::Quantile::value,
             all.AddAxis("levels", reply.quantiles(), &v1::Quantile::level));
  all.Across("masses", reply.masses(), &v1::PointMass::probability,
             all.AddAxis("massValues", reply.masses(), &v1::PointMass::value));
  for (const Names& each : kValues) all.Single(each.at_y, (reply.at_y().*each.list)());
  all.Single("isMass", reply.at_y().is_mass());
  all.Single("anomaly", reply.at_y().anomaly());
  for (const Names& each : kValues) all.Lists(each.on_curve, reply.curves(), each.list);
  all.Lists("samples", reply.samples(), &v1::Numbers::values);
  all.Single("novelty", reply.novelty());
  all.Single("latentMean", reply.latent_mean());
  all.Single("latentSd", reply.latent_sd());
  all.Across("functionDraws", reply.function_draws(), &v1::Numbers::values, std::nullopt);
  all.Single("eventProbability", reply.event_probability());
  all.Single("logDensity", reply.log_density());
  for (const v1::TargetAnswer& each : reply.targets())
    all.Target(each.target(), each.has_classes() ? Collect(each.classes(), each.density())
                                                 : Collect(each.density()));
  return all.Finish(&reply.unseen_categories());
}

Outputs Collect(const v1::ExplainResponse& reply) {
  Collector all(reply.model());
  all.Single("label", reply.label());
  all.Single("answer", reply.answer());
  all.Single("base", reply.base());
  all.Across("effects", reply.effects(), &v1::Effect::value,
             all.AddAxis("columns", reply.effects(), &v1::Effect::column));
  all.Reasons(reply.reasons());
  for (const v1::ExplainResponse& each : reply.targets()) all.Target(each.target(), Collect(each));
  return all.Finish();
}

template <typename Reply>
const Reply* As(const google::protobuf::Message& reply) {
  return reply.GetDescriptor() == Reply::descriptor() ? static_cast<const Reply*>(&reply) : nullptr;
}

}  // namespace

std::optional<Outputs> OutputsOf(const google::protobuf::Message& reply) {
  if (const auto* classes = As<v1::PredictProbaResponse>(reply)) return Collect(*classes);
  if (const auto* density = As<v1::ConditionalDensityResponse>(reply)) return Collect(*density);
  if (const auto* explanation = As<v1::ExplainResponse>(reply)) return Collect(*explanation);
  return std::nullopt;
}

}  // namespace gpserve::server
