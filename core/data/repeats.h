#pragma once

#include <cstdint>
#include <vector>

#include "core/data/table.h"
#include "core/math/job.h"

namespace gpserve {

// Rows that agree. All of these take indices into the columns, in the order of the table.
using RowIndices = std::vector<uint32_t>;
using Columns = std::vector<const Column*>;

// For each row, the number of its group of equal rows. Groups are numbered as they first appear.
RowIndices GroupEqualRows(const Columns& columns, const RowIndices& rows, Job& job = Job::Inline());

// Whether it is text that differs in every row, and most rows have some.
bool IsIdentifier(const Column& column, const RowIndices& rows);
// Whether it has whole numbers that differ in every row, and either never turn back or leave few
// out.
bool IsCounter(const Column& column, const RowIndices& rows);
// Whether a counter merely numbers rows that were sorted by their target.
bool FollowsASort(const Column& counter, const std::vector<double>& target, bool classes,
                  RowIndices rows);

}  // namespace gpserve
