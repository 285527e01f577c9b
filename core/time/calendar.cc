#include "core/time/calendar.h"

#include <algorithm>
#include <cmath>
#include <map>

namespace gpserve {
namespace {

double MedianOf(std::vector<double> values) {
  const auto middle = values.begin() + (std::ssize(values) / 2);
  std::ranges::nth_element(values, middle);
  return *middle;
}

// Each day's mean, less the median of the days around it, and then less that of its weekday.
std::map<double, double> DailyResiduals(const Readings& readings) {
  constexpr double kReach = 10;  // in days
  constexpr size_t kFewestAround = 8;
  std::map<double, std::pair<double, double>> sums;
  for (Index i = 0; i < readings.times.size(); ++i) {
    if (std::isnan(readings.times[i])) continue;
    auto& [sum, weight] = sums[std::floor(readings.times[i])];
    sum += readings.weights[i] * readings.values(i, 0);
    weight += readings.weights[i];
  }
  std::map<double, double> days;
  for (const auto& [day, own] : sums) days[day] = own.first / own.second;

  // The two are taken out in turn, since either blurs the other.
  for (int round = 0; round < 2; ++round) {
    std::map<double, double> left;
    std::map<double, std::vector<double>> weekdays;
    for (const auto& [day, value] : days) {
      std::vector<double> around;
      for (auto near = days.lower_bound(day - kReach);
           near != days.end() && near->first <= day + kReach; ++near)
        around.push_back(near->second);
      if (around.size() >= kFewestAround)
        weekdays[std::remainder(day, 7)].push_back(left[day] = value - MedianOf(around));
    }
    for (auto& [weekday, values] : weekdays) values = {MedianOf(values)};
    for (auto& [day, value] : left) value -= weekdays[std::remainder(day, 7)].front();
    days = std::move(left);
  }
  return days;
}

// In standard deviations. It is that of the median, so that no single day can make the case.
double EvidenceOfAShift(std::vector<double> scores) {
  if (scores.size() < 2) return 0;
  std::ranges::sort(scores);
  if (scores.front() + scores.back() < 0) {
    std::ranges::reverse(scores);
    for (double& score : scores) score = -score;
  }
  return scores[(scores.size() - 1) / 2] * std::sqrt(static_cast<double>(scores.size()) / 1.5);
}

}  // namespace

std::vector<CalendarDay> FindSpecialDays(const Readings& readings) {
  constexpr size_t kFewestDays = 55;
  constexpr size_t kMostFound = 8;
  constexpr double kEvidence = 4;  // some 400 days are tried
  std::map<double, double> residuals = DailyResiduals(readings);
  if (residuals.size() < kFewestDays) return {};
  std::vector<double> sizes;
  for (const auto& [day, residual] : residuals) sizes.push_back(std::abs(residual));
  // From a high quantile, since most days of a rare event have no residual at all.
  std::ranges::sort(sizes);
  const double sd = (sizes[sizes.size() * 4 / 5] / 1.28) + 1e-6;

  std::vector<CalendarDay> found;
  while (found.size() < kMostFound) {
    std::map<CalendarDay, std::vector<double>> scores;
    for (const auto& [day, residual] : residuals) {
      for (const CalendarDay each : CalendarDaysOf(day)) scores[each].push_back(residual / sd);
    }
    const auto best = std::ranges::max_element(
        scores, {}, [](const auto& each) { return EvidenceOfAShift(each.second); });
    if (best == scores.end() || EvidenceOfAShift(best->second) < kEvidence) break;
    found.push_back(best->first);
    std::erase_if(residuals, [&](const auto& each) {
      return std::ranges::count(CalendarDaysOf(each.first), found.back()) > 0;
    });
  }
  return found;
}

}  // namespace gpserve
