#include <algorithm>
#include <cmath>

#include "core/data/column_encoding.h"

namespace gpserve {
namespace {

class CalendarEncoding final : public ColumnEncoding {
 public:
  explicit CalendarEncoding(std::vector<CalendarDay> days) : days_(std::move(days)) {}

  size_t width() const override { return days_.size(); }

  double Write(std::span<const double> read, double /*doubt*/,
               std::span<float> features) const override {
    const double cell = read.front();
    const auto own = CalendarDaysOf(std::isnan(cell) ? 0 : cell);
    std::ranges::transform(days_, features.begin(), [&](CalendarDay day) {
      return !std::isnan(cell) && std::ranges::count(own, day) > 0 ? kIndicatorHeight : 0;
    });
    return 0;
  }

  Record Save() const override {
    std::vector<double> months;
    std::vector<double> days;
    for (const auto [month, day] : days_) {
      months.push_back(month);
      days.push_back(day);
    }
    return RecordOf("months", months, "days", days);
  }

 private:
  std::vector<CalendarDay> days_;
};

}  // namespace

std::unique_ptr<ColumnEncoding> EncodeDays(std::vector<CalendarDay> days) {
  return std::make_unique<CalendarEncoding>(std::move(days));
}

std::unique_ptr<ColumnEncoding> LoadDays(RecordReader saved) {
  const std::vector<double>& months = saved.Array("months");
  std::vector<CalendarDay> days;
  for (const double day : saved.Array("days", months.size())) {
    const double month = months[days.size()];
    RecordReader::Require(std::abs(month) <= 12 && std::abs(day) <= 31, "days");
    days.push_back({static_cast<int>(month), static_cast<int>(day)});
  }
  RecordReader::Require(!days.empty(), "days");
  return EncodeDays(std::move(days));
}

}  // namespace gpserve
