#include "core/recipe/method.h"

#include <cmath>
#include <initializer_list>
#include <tuple>
#include <utility>

#include "absl/strings/str_format.h"
#include "core/api/limits.h"
#include "core/data/errors.h"

namespace gpserve {
namespace {

template <typename Enum>
void Default(Enum& option, Enum choice) {
  if (option == Enum::kAuto) option = choice;
}

bool IsAutoOrWithin(double value, double low, double high) {
  return value == 0 || (value >= low && value <= high);
}

absl::Status CheckTask(const FitOptions& o) {
  const bool classify = o.task == Task::kClassify;
  const bool density = o.task == Task::kDensity;
  return Enforce({
      {!classify && o.link != Link::kAuto, "link is only for the task classify"},
      {!density && o.family != Family::kAuto, "family is only for the task density"},
      {!density && o.form != Form::kAuto, "form is only for the task density"},
      {!density && (o.base != Base::kAuto || o.base_location || o.base_scale > 0),
       "base is only for the task density"},
      {!density && o.tails != Tails::kAuto, "tails is only for the task density"},
      {classify && (o.lower_bound || o.upper_bound),
       "bounds are only for the tasks density and regress"},
      {o.task != Task::kRegress && o.mean != Mean::kAuto, "mean is only for the task regress"},
      {!density && !o.exposure.empty(), "exposure is only for the task density"},
      {!density && !o.censored.empty(), "censored is only for the task density"},
      {!classify && o.inference == Inference::kEp,
       "inference ep is only for the task classify; leave inference out"},
      {o.task != Task::kRegress && o.inference == Inference::kExact,
       "inference exact is only for the task regress; leave inference out"},
  });
}

// Naming a default is the same as leaving it out.
template <typename Enum>
bool Departs(Enum option, Enum usual) {
  return option != Enum::kAuto && option != usual;
}

bool NamesAnAverage(const FitOptions& o) {
  return o.inference == Inference::kMcmc || o.family == Family::kLatent ||
         Departs(o.hyper, Hyper::kMode);
}

bool NamesAShapeOrAnAverage(const FitOptions& o, Base usual_base) {
  return NamesAnAverage(o) || Departs(o.form, Form::kStretched) || Departs(o.base, usual_base) ||
         o.base_location || o.base_scale > 0 || o.tails == Tails::kMonotone;
}

// The task must be set.
bool NamesAPartOfTheGp(const FitOptions& o) {
  const Inference usual = o.task == Task::kClassify  ? Inference::kEp
                          : o.task == Task::kRegress ? Inference::kExact
                                                     : Inference::kLaplace;
  return Departs(o.kernel, Kernel::kAdaptive) || Departs(o.inference, usual) ||
         o.length_scale > 0 || o.amplitude > 0 || Departs(o.mean, Mean::kConstant);
}

absl::Status CheckStructure(const FitOptions& o) {
  const bool exposed = !o.exposure.empty();
  const bool structured =
      exposed || !o.time.empty() || !o.GroupColumns().empty() || !o.censored.empty();
  return Enforce({
      {structured && NamesAShapeOrAnAverage(o, Base::kStacked),
       "time, group, exposure and censored need the default family, form, base, tails and hyper, "
       "and no mcmc; leave those out"},
      {exposed && !o.censored.empty(),
       "a censored target cannot have an exposure; leave one of them out"},
      {exposed && (o.upper_bound || o.lower_bound > 0),
       "a mean that is proportional to the exposure allows no bound but a lower one of 0; leave "
       "the bounds out"},
  });
}

absl::Status ChooseForClasses(FitOptions& o, const TableShape& problem) {
  const bool two = problem.classes == 2;
  Default(o.inference, Inference::kEp);
  Default(o.link, two ? Link::kProbit : Link::kSoftmax);
  if (o.link != Link::kProbit) o.link = two ? Link::kLogit : Link::kSoftmax;
  return Enforce({{!two && o.link == Link::kProbit,
                   "link probit is only for two classes; leave link out to use softmax"}});
}

absl::Status ChooseForRegression(FitOptions& o) {
  Default(o.inference, Inference::kExact);
  Default(o.mean, Mean::kConstant);
  return Enforce({{o.inference != Inference::kExact,
                   "the task regress has a closed form, so inference laplace and mcmc do not "
                   "apply; leave inference out"},
                  {o.mean == Mean::kLinear && o.inputs != Inputs::kStandard,
                   "mean linear needs inputs standard; leave inputs out"}});
}

absl::Status ChooseForLatent(FitOptions& o) {
  Default(o.inference, Inference::kMcmc);
  Default(o.base, Base::kStudent);
  return Enforce({
      {o.inference != Inference::kMcmc,
       "family latent cannot use inference laplace; it is fitted by mcmc"},
      {o.form != Form::kAuto, "form is only for family logistic, not family latent"},
      {o.tails == Tails::kMonotone,
       "tails monotone is only for family logistic, not family latent"},
      {o.base == Base::kStacked || o.base == Base::kRegression,
       "family latent needs base student, normal or uniform"},
  });
}

absl::Status ChooseForLogistic(FitOptions& o, const TableShape& problem) {
  const bool placed = o.base_location || o.base_scale > 0;
  Default(o.inference, Inference::kLaplace);
  Default(o.form, Form::kStretched);
  Default(o.tails, Tails::kFree);
  Default(o.base, o.form == Form::kStretched && problem.features > 0 && !placed ? Base::kStacked
                                                                                : Base::kStudent);
  const bool follows_x = o.base == Base::kStacked || o.base == Base::kRegression;
  return Enforce({
      {follows_x && o.form != Form::kStretched,
       "form compact and form direct need a base that ignores the predictors: student, normal or "
       "uniform"},
      {follows_x && problem.features == 0,
       "base stacked and base regression need predictors; use base student"},
      {follows_x && placed,
       "base stacked and base regression are always fitted, so they take no location or scale"},
      {o.tails == Tails::kMonotone && problem.features > 0,
       "tails monotone is only for a plain density, without predictors"},
  });
}

// Someone who names a part of the GP's method wants that GP. It comes before those are filled in.
absl::Status ChooseTrees(FitOptions& o, const TableShape& problem) {
  const bool averaged = NamesAnAverage(o);
  const bool named = NamesAPartOfTheGp(o);
  const bool fixed_base =
      (o.base != Base::kAuto && o.base != Base::kStacked && o.base != Base::kRegression) ||
      (o.form != Form::kAuto && o.form != Form::kStretched) || o.base_location || o.base_scale > 0;
  Default(o.trees,
          averaged || named || fixed_base || problem.features == 0 ? Trees::kOff : Trees::kOn);
  const bool on = o.trees == Trees::kOn;
  return Enforce({
      {on && averaged,
       "trees on is not for inference mcmc, family latent or hyper quadrature; leave trees out"},
      {on && fixed_base, "trees on needs base stacked or base regression; leave trees out"},
  });
}

absl::Status CheckSampledSize(const FitOptions& o, const TableShape& problem) {
  for (const auto& [what, count, limit] : {std::tuple{"rows", problem.rows, limits::kSampledRows},
                                           {"classes", problem.classes, limits::kSampledClasses},
                                           {"features", problem.features, limits::kSampledFeatures},
                                           {"anchors", o.anchors, limits::kSampledAnchors}}) {
    if (std::cmp_less_equal(count, limit)) continue;
    return absl::InvalidArgumentError(absl::StrFormat(
        "inference mcmc takes at most %d %s, not %d; use fewer, or leave inference out", limit,
        what, count));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckValues(const FitOptions& o) {
  GPSERVE_RETURN_IF_ERROR(CheckLimit("anchors", o.anchors, limits::kAnchors));
  GPSERVE_RETURN_IF_ERROR(CheckLimit("cycles", o.cycles.size(), limits::kCycles));
  GPSERVE_RETURN_IF_ERROR(CheckStructure(o));
  std::vector<Cycle> cycles = o.cycles;
  for (const auto& [column, period] : o.periodic) cycles.push_back({column, period});
  for (const auto& [column, period] : cycles) {
    if (!std::isfinite(period) || period <= 0) {
      return ColumnError(column, "its period must be a positive number, such as 24");
    }
  }
  const double low = o.lower_bound.value_or(-INFINITY);
  const double high = o.upper_bound.value_or(INFINITY);
  return Enforce({
      {!(low < high), "the lower bound must be a number below the upper bound"},
      {o.base_location && (*o.base_location < low || *o.base_location > high),
       "base location must lie within the bounds"},
      {!IsAutoOrWithin(o.length_scale, 1e-6, 1e6), "length scale must lie between 1e-6 and 1e6"},
      {!IsAutoOrWithin(o.amplitude, 1e-6, 1e3), "amplitude must lie between 1e-6 and 1e3"},
      {!IsAutoOrWithin(o.base_scale, 1e-300, 1e300), "base scale must be a positive number"},
      {!std::isfinite(o.base_location.value_or(0)), "base location must be a finite number"},
      {!(o.time_budget_seconds >= 0), "the time budget must be a positive number of seconds"},
  });
}

FitOptions UsualDensity(Base base) {
  return {.task = Task::kDensity,
          .kernel = Kernel::kAdaptive,
          .hyper = Hyper::kMode,
          .inference = Inference::kLaplace,
          .family = Family::kLogistic,
          .form = Form::kStretched,
          .base = base};
}

bool LeavesMethodOpen(const FitOptions& o, bool plain) {
  return !NamesAShapeOrAnAverage(o, plain ? Base::kStudent : Base::kStacked) &&
         !NamesAPartOfTheGp(o);
}

absl::StatusOr<FitOptions> ChooseMethod(FitOptions options, const TableShape& problem) {
  GPSERVE_RETURN_IF_ERROR(CheckTask(options));
  GPSERVE_RETURN_IF_ERROR(ChooseTrees(options, problem));
  if (options.task == Task::kDensity) Default(options.family, Family::kLogistic);
  if (options.task == Task::kClassify) {
    GPSERVE_RETURN_IF_ERROR(ChooseForClasses(options, problem));
  } else if (options.task == Task::kRegress) {
    GPSERVE_RETURN_IF_ERROR(ChooseForRegression(options));
  } else if (options.family == Family::kLatent) {
    GPSERVE_RETURN_IF_ERROR(ChooseForLatent(options));
  } else {
    GPSERVE_RETURN_IF_ERROR(ChooseForLogistic(options, problem));
  }

  const bool mcmc = options.inference == Inference::kMcmc;
  Default(options.kernel, Kernel::kAdaptive);
  Default(options.effort, Effort::kDefault);
  Default(options.hyper, mcmc ? Hyper::kSampled : Hyper::kMode);
  GPSERVE_RETURN_IF_ERROR(Enforce({
      {mcmc && options.hyper != Hyper::kSampled,
       "inference mcmc samples the hyperparameters, so hyper mode and hyper quadrature do not "
       "apply; leave hyper out, or fix the length scale and the amplitude"},
      {!mcmc && options.hyper == Hyper::kSampled, "hyper sampled needs inference mcmc"},
  }));
  if (mcmc && options.family != Family::kLatent) {
    GPSERVE_RETURN_IF_ERROR(CheckSampledSize(options, problem));
  }
  return options;
}

}  // namespace gpserve
