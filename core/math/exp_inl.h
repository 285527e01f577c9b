// Highway compiles this header once for each instruction set, so its guard toggles.
#if defined(GPSERVE_CORE_MATH_EXP_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GPSERVE_CORE_MATH_EXP_INL_H
#undef GPSERVE_CORE_MATH_EXP_INL_H
#else
#define GPSERVE_CORE_MATH_EXP_INL_H
#endif

#include <array>
#include <limits>
#include <numbers>

#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace gpserve::HWY_NAMESPACE {

// exp(x), to within two roundings, where the result is a normal number. Highway's own also copes
// with underflow, and takes twice as long.
template <typename D, typename V>
HWY_INLINE V NormalExp(D tag, V x) {
  namespace hn = hwy::HWY_NAMESPACE;
  using T = hn::TFromD<D>;
  constexpr int kFractionBits = std::numeric_limits<T>::digits - 1;
  constexpr size_t kDegree = sizeof(T) == sizeof(float) ? 7 : 13;
  constexpr auto kTaylor = [] {
    std::array<double, kDegree + 1> terms{1};
    for (size_t k = 1; k <= kDegree; ++k) terms[k] = terms[k - 1] / static_cast<double>(k);
    return terms;
  }();
  constexpr double kLn2Head = 0.693359375;  // short, so that its multiples are exact
  constexpr double kLn2Rest = -2.1219444005469058277e-4;
  const auto all = [&](double value) HWY_ATTR { return hn::Set(tag, static_cast<T>(value)); };

  // Adding this leaves the nearest whole number n in the lowest bits. Then x = n log(2) + r.
  const V rounder = all(1.5 * static_cast<double>(1ULL << kFractionBits));
  const V shifted = hn::MulAdd(x, all(std::numbers::log2e), rounder);
  const V n = hn::Sub(shifted, rounder);
  const V r = hn::NegMulAdd(n, all(kLn2Rest), hn::NegMulAdd(n, all(kLn2Head), x));

  const V r2 = hn::Mul(r, r);
  V even = all(kTaylor[kDegree - 1]);
  V odd = all(kTaylor[kDegree]);
#pragma GCC unroll 8
  for (size_t k = kDegree - 1; k > 0; k -= 2) {
    even = hn::MulAdd(even, r2, all(kTaylor[k - 2]));
    odd = hn::MulAdd(odd, r2, all(kTaylor[k - 1]));
  }
  const hn::RebindToUnsigned<D> bits;
  return hn::BitCast(tag, hn::Add(hn::BitCast(bits, hn::MulAdd(odd, r, even)),
                                  hn::ShiftLeft<kFractionBits>(hn::BitCast(bits, shifted))));
}

}  // namespace gpserve::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
