#include "core/kernel/profile.h"

#include <algorithm>
#include <array>
#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/kernel/profile.cc"
#include "hwy/foreach_target.h"
// These headers must follow foreach_target.h.
#include "core/math/exp_inl.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace gpserve::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr size_t kTerms = 6;
constexpr double kLinear = 0.25;
using Polynomial = std::array<double, kTerms>;

// The Matern kernel of order p + 1/2 is the p-th of these polynomials in s, times exp(-s).
constexpr std::array<Polynomial, kTerms> kHalfIntegerMaterns = {{
    {1},
    {1, 1},
    {1, 1, 1.0 / 3},
    {1, 1, 2.0 / 5, 1.0 / 15},
    {1, 1, 3.0 / 7, 2.0 / 21, 1.0 / 105},
    {1, 1, 4.0 / 9, 1.0 / 9, 1.0 / 63, 1.0 / 945},
}};

// Each is a polynomial in s = sqrt(2 order) r, to be multiplied by exp(-s).
struct MaternPolynomials {
  explicit MaternPolynomials(double order) {
    const size_t rougher = std::min(static_cast<size_t>(order - 0.5), kTerms - 2);
    const Polynomial& rough = kHalfIntegerMaterns[rougher];
    const Polynomial& smooth = kHalfIntegerMaterns[rougher + 1];
    // A little of the rougher kernel goes a long way, so its share falls mostly as a square. The
    // linear part keeps a slope at each half-integer, where a search would otherwise stall.
    const double gap = static_cast<double>(rougher) + 1.5 - order;
    const double share = gap * std::lerp(gap, 1, kLinear);
    for (size_t k = 0; k < kTerms; ++k) rho[k] = std::lerp(smooth[k], rough[k], share);
    for (size_t k = 0; k < kTerms; ++k) {
      by_s[k] = (k + 1 < kTerms ? static_cast<double>(k + 1) * rho[k + 1] : 0) - rho[k];
      by_blend[k] = std::lerp(2 * gap, 1, kLinear) * (smooth[k] - rough[k]);
    }
  }

  Polynomial rho{};
  Polynomial by_s{};
  Polynomial by_blend{};
};

template <typename T>
class Loops final : public ProfileLoops<T> {
  using D = hn::ScalableTag<T>;
  using V = hn::Vec<D>;
  static constexpr D kTag{};
  static constexpr size_t kLanes = hn::MaxLanes(D{});

  static HWY_INLINE V All(double value) { return hn::Set(kTag, static_cast<T>(value)); }

  // exp(-s) stops here, short of values whose products would be slow denormals.
  static HWY_INLINE V Capped(V s) { return hn::Min(s, All(40)); }
  static HWY_INLINE V Decay(V s) { return NormalExp(kTag, hn::Neg(s)); }

  // Each family gives all three; the compiler drops what a loop does not use.
  struct Point {
    V rho;
    V by_r2;
    V by_smoothness;
  };

  struct SquaredExponential {
    HWY_INLINE Point At(V r2) const {
      const V rho = Decay(Capped(r2 * All(0.5)));
      return {rho, rho * All(-0.5), All(0)};
    }
  };

  struct Matern {
    explicit Matern(double smoothness) : order(static_cast<T>(smoothness)) {
      const MaternPolynomials exact(smoothness);
      std::ranges::copy(exact.rho, rho.begin());
      std::ranges::copy(exact.by_s, by_s.begin());
      std::ranges::copy(exact.by_blend, by_blend.begin());
    }

    static HWY_INLINE V Evaluate(const std::array<T, kTerms>& terms, V s) {
      const V s2 = s * s;
      const V low = hn::MulAdd(All(terms[1]), s, All(terms[0]));
      const V middle = hn::MulAdd(All(terms[3]), s, All(terms[2]));
      const V high = hn::MulAdd(All(terms[5]), s, All(terms[4]));
      return hn::MulAdd(hn::MulAdd(high, s2, middle), s2, low);
    }

    HWY_INLINE Point At(V r2) const {
      const V s = Capped(hn::Sqrt(r2 * All(2 * order)));
      const V decay = Decay(s);
      const V slope = Evaluate(by_s, s) * decay;
      // Coincident points have no slope to give, and at order 1/2 it would be infinite.
      return {Evaluate(rho, s) * decay, hn::IfThenElseZero(s > All(1e-5), slope * All(order) / s),
              hn::MulAdd(Evaluate(by_blend, s), decay, slope * s * All(1 / (2 * order)))};
    }

    T order;
    std::array<T, kTerms> rho{};
    std::array<T, kTerms> by_s{};
    std::array<T, kTerms> by_blend{};
  };

  struct Rounded {
    HWY_INLINE Point At(V r2) const {
      const V delta = All(smoothness);
      const V stretched = hn::MulAdd(delta, r2, r2);
      const V root = hn::Sqrt(hn::MulAdd(delta, delta, stretched));
      const V s = Capped(stretched / (root + delta));  // root - delta, without the cancellation
      const V rho = Decay(s);
      const V ratio = rho / root;
      return {rho, ratio * hn::MulAdd(delta, All(-0.5), All(-0.5)),
              ratio * hn::MulAdd(r2, All(-0.5), s)};
    }

    T smoothness;
  };

  // With no gradient, writes correlations over the squared distances.
  template <typename Family>
  static double Run(const Family family, const T* r2, size_t size, T* correlations, T* gradient) {
    if (gradient == nullptr) {
      for (size_t i = 0; i < size; i += kLanes) {
        hn::StoreU(family.At(hn::LoadU(kTag, r2 + i)).rho, kTag, correlations + i);
      }
      return 0;
    }
    V by_smoothness = All(0);
    for (size_t i = 0; i < size; i += kLanes) {
      const Point point = family.At(hn::LoadU(kTag, r2 + i));
      const V by_rho = hn::LoadU(kTag, gradient + i);
      hn::StoreU(by_rho * point.by_r2, kTag, gradient + i);
      by_smoothness = hn::MulAdd(by_rho, point.by_smoothness, by_smoothness);
    }
    return hn::GetLane(hn::SumOfLanes(kTag, by_smoothness));
  }

  static double Dispatch(Profile profile, const T* r2, size_t size, T* correlations, T* gradient) {
    switch (profile.family) {
      case Profile::Family::kMatern:
        return Run(Matern(profile.smoothness), r2, size, correlations, gradient);
      case Profile::Family::kRounded:
        return Run(Rounded{static_cast<T>(profile.smoothness)}, r2, size, correlations, gradient);
      default:
        return Run(SquaredExponential(), r2, size, correlations, gradient);
    }
  }

 public:
  void Apply(Profile profile, std::span<T> values) const override {
    Dispatch(profile, values.data(), values.size(), values.data(), nullptr);
  }

  double PullBack(Profile profile, std::span<const T> squared_distances,
                  std::span<T> gradient) const override {
    return Dispatch(profile, squared_distances.data(), gradient.size(), nullptr, gradient.data());
  }
};

}  // namespace

const ProfileLoops<float>* FloatProfiles() {
  static const Loops<float> loops;
  return &loops;
}

const ProfileLoops<double>* DoubleProfiles() {
  static const Loops<double> loops;
  return &loops;
}

}  // namespace gpserve::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gpserve {

HWY_EXPORT(FloatProfiles);
HWY_EXPORT(DoubleProfiles);

template <>
const ProfileLoops<float>& Profiles() {
  static const auto* const loops = HWY_DYNAMIC_DISPATCH(FloatProfiles)();
  return *loops;
}

template <>
const ProfileLoops<double>& Profiles() {
  static const auto* const loops = HWY_DYNAMIC_DISPATCH(DoubleProfiles)();
  return *loops;
}

}  // namespace gpserve
#endif
