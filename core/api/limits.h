#pragma once

#include <cstddef>

// Input past one of these is refused before any work is done.
namespace gpserve::limits {

inline constexpr size_t kRows = 20'000'000;
inline constexpr size_t kColumns = 10'000;
inline constexpr size_t kClasses = 1'000;
inline constexpr size_t kTargets = 8;
inline constexpr size_t kComparisons = 32;  // in an event
inline constexpr size_t kTotals = 5'000;
inline constexpr size_t kCategories = 1'000'000;  // in one column
inline constexpr size_t kGroups = 10'000'000;
inline constexpr double kExposure = 1e30;  // and its reciprocal
inline constexpr size_t kAnchors = 4'096;
inline constexpr size_t kCycles = 16;  // in the option of that name
// The chains of a classifier or a logistic GP visit every row and anchor thousands of times, and
// learn how each pair of hyperparameters goes together.
inline constexpr size_t kSampledRows = 20'000;
inline constexpr size_t kSampledClasses = 100;
inline constexpr size_t kSampledFeatures = 500;
inline constexpr size_t kSampledAnchors = 512;
inline constexpr size_t kGridPoints = 10'000;
inline constexpr size_t kQuantiles = 1'000;
inline constexpr size_t kSamples = 1'000'000;  // for one row
inline constexpr size_t kFunctionDraws = 10'000;
inline constexpr size_t kJointRows = 5'000;  // in one request for function draws
inline constexpr size_t kCandidates = 1'000'000;
inline constexpr size_t kSuggestions = 1'000;
inline constexpr size_t kSettings = 100;  // suggested within ranges
inline constexpr size_t kPending = 1'000;
inline constexpr size_t kExplainedRows = 1'000;
inline constexpr size_t kSegments = 1'000;
inline constexpr size_t kAnswerValues = 16'000'000;  // numbers in one answer
// Above this, single precision can no longer see the prior beside the data.
inline constexpr double kTotalCount = 1e9;

}  // namespace gpserve::limits
