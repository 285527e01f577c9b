#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <numeric>
#include <utility>

#include "core/api/guarded.h"
#include "core/api/limits.h"
#include "core/data/cells.h"
#include "core/data/errors.h"
#include "core/model/model.h"
#include "core/reading/reading.h"

namespace gpserve {
namespace {

constexpr size_t kFewestDraws = 2000;
constexpr size_t kDrawsAtOnce = 1 << 18;

// One target's total over some rows.
struct RunningTotal {
  double mean = 0;
  std::vector<double> draws;
};

// The mean of a model's only target is exact. That of one of several comes from another model than
// its draws do, and over many rows the two would part, so the draws stand for it.
void AddTotal(RunningTotal total, bool of_several, size_t samples, DensityAnswer& answer) {
  std::vector<double>& draws = total.draws;
  const auto count = static_cast<double>(draws.size());
  if (of_several) total.mean = std::reduce(draws.begin(), draws.end()) / count;
  if (samples > 0) answer.samples.emplace_back(draws.data(), draws.data() + samples);
  double spread = 0;
  for (const double draw : draws) spread = std::hypot(spread, draw - total.mean);
  answer.mean.push_back(total.mean);
  answer.sd.push_back(spread / std::sqrt(count));
  std::ranges::sort(draws);
  for (auto& [level, value] : answer.quantiles)
    value.push_back(draws[static_cast<size_t>(std::ceil(level * count)) - 1]);
}

absl::StatusOr<std::vector<std::string>> ValuesOf(const std::string& by, const Table& rows) {
  if (by.empty()) return std::vector<std::string>(rows.rows());
  const std::ptrdiff_t place = MatchNames({by}, rows.columns()).front();
  if (place < 0) return rows.Find(by).status();
  const Column& column = rows.columns()[static_cast<size_t>(place)];
  if (column.is_text()) return column.text;
  std::vector<std::string> values;
  for (const double number : column.numbers)
    values.push_back(std::isnan(number) ? "" : FormatNumber(number));
  return values;
}

}  // namespace

class Totals::Sums {
 public:
  Sums(const Model& model, TotalQuery query)
      : model_(model), query_(std::move(query)), draws_(std::max(query_.samples, kFewestDraws)) {
    if (query_.quantiles.empty()) query_.quantiles = {0.05, 0.5, 0.95};
  }

  absl::Status Add(const Table& rows) {
    GPSERVE_RETURN_IF_ERROR(Check());
    if (rows.rows() == 0) return absl::OkStatus();
    GPSERVE_ASSIGN_OR_RETURN(const std::vector<std::string> values, ValuesOf(query_.by, rows));
    const size_t at_once = std::max<size_t>(kDrawsAtOnce / draws_, 1);
    const Supervisor::Loan loan = Supervisor::Borrow(
        static_cast<double>(limits::kTargets * at_once * draws_ * sizeof(double)));
    for (size_t first = 0; first < rows.rows(); first += at_once) {
      std::vector<size_t> some(std::min(at_once, rows.rows() - first));
      std::iota(some.begin(), some.end(), first);
      const DensityQuery query{.moments = true,
                               .samples = draws_,
                               .seed = query_.seed,
                               .first_row = std::exchange(seen_, seen_ + some.size()),
                               .given = query_.given};
      GPSERVE_ASSIGN_OR_RETURN(DensityAnswer answer,
                               model_.ConditionalDensity(rows.WithRows(some), query));
      GPSERVE_ASSIGN_OR_RETURN(const std::vector<TargetAnswer> targets,
                               NumbersOf(std::move(answer)));
      for (const size_t row : some)
        GPSERVE_RETURN_IF_ERROR(AddRow(values[row], targets, row - first));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<TotalAnswer> Result() const {
    if (parts_.empty()) return absl::InvalidArgumentError("there are no rows; send some to add up");
    TotalAnswer answer;
    for (const Part& part : parts_) {
      answer.value.push_back(part.value);
      answer.rows.push_back(part.rows);
    }
    for (size_t k = 0; k < names_.size(); ++k) {
      DensityAnswer& own =
          names_[k].empty() ? answer.totals : answer.totals.targets.emplace_back(names_[k]).density;
      for (const double level : query_.quantiles) own.quantiles.push_back({level});
      for (const Part& part : parts_)
        AddTotal(part.totals[k], !names_[k].empty(), query_.samples, own);
    }
    return answer;
  }

 private:
  // The rows of one value.
  struct Part {
    std::string value;
    size_t rows;
    std::vector<RunningTotal> totals;  // of each target
    Supervisor::Loan loan;
  };

  absl::Status Check() const {
    const Signature model = model_.signature();
    if (!model.classes.empty())
      return absl::FailedPreconditionError(
          "this model is a classifier, and only numbers have totals");
    if (!model.has_joint_samples)
      return absl::FailedPreconditionError(
          "this model was stored without what its rows share, so its totals would be too narrow; "
          "fit it again");
    GPSERVE_RETURN_IF_ERROR(CheckLimit("samples of each total", draws_, limits::kSamples));
    GPSERVE_RETURN_IF_ERROR(CheckLimit("quantiles", query_.quantiles.size(), limits::kQuantiles));
    return Enforce(
        {{!std::ranges::all_of(query_.quantiles, [](double p) { return p > 0 && p < 1; }),
          "every quantile level must lie strictly between 0 and 1, such as 0.05"}});
  }

  // The answers about each numeric target. That of a model's only one has no name.
  absl::StatusOr<std::vector<TargetAnswer>> NumbersOf(DensityAnswer answer) {
    std::vector<TargetAnswer> targets = std::exchange(answer.targets, {});
    if (targets.empty()) targets.push_back({"", std::move(answer)});
    std::erase_if(targets, [](const TargetAnswer& each) { return each.classes.has_value(); });
    if (targets.empty())
      return absl::FailedPreconditionError("the targets are classes, and only numbers have totals");
    names_.clear();
    for (const TargetAnswer& each : targets) names_.push_back(each.target);
    return targets;
  }

  absl::Status AddRow(const std::string& value, const std::vector<TargetAnswer>& targets,
                      size_t row) {
    if (!places_.contains(value)) {
      const size_t numbers = targets.size() * draws_;
      const size_t most = std::min(limits::kTotals, limits::kAnswerValues / numbers);
      GPSERVE_RETURN_IF_ERROR(CheckLimit("totals", parts_.size() + 1, most));
      // The answer has a copy of the samples, and so does the reply.
      const size_t bytes =
          (numbers + (3 * targets.size() * (query_.samples + query_.quantiles.size()))) *
          sizeof(double);
      parts_.push_back({value,
                        0,
                        {targets.size(), {0, std::vector<double>(draws_)}},
                        Supervisor::Borrow(static_cast<double>(bytes + (4 * value.size())))});
      places_[value] = parts_.size() - 1;
    }
    Part& part = parts_[places_[value]];
    ++part.rows;
    for (size_t k = 0; RunningTotal & total : part.totals) {
      const DensityAnswer& own = targets[k++].density;
      total.mean += own.mean[row];
      std::ranges::transform(total.draws, own.samples[row], total.draws.begin(), std::plus());
    }
    return absl::OkStatus();
  }

  const Model& model_;
  TotalQuery query_;
  size_t draws_;
  size_t seen_ = 0;
  std::vector<std::string> names_;  // of the targets
  std::vector<Part> parts_;
  std::map<std::string, size_t> places_;  // among those, by value
};

Totals::Totals(const Model& model, TotalQuery query)
    : sums_(std::make_unique<Sums>(model, std::move(query))) {}

Totals::~Totals() = default;

absl::Status Totals::Add(const Table& rows) {
  return Guarded([&] { return sums_->Add(rows); });
}

absl::StatusOr<TotalAnswer> Totals::Result() const { return sums_->Result(); }

}  // namespace gpserve
