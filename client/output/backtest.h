#pragma once

#include <string>

#include "client/output/sheet.h"
#include "gpserve/v1/gpserve.pb.h"

namespace gpserve::client {

// One table, with a line for each origin, for each horizon, and for all the rows.
void PrintBacktest(const v1::BacktestResult& result, Format format);

// What it repeats, such as "the last value".
std::string NaiveForecastOf(const v1::BacktestResult& result);

}  // namespace gpserve::client
