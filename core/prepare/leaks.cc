#include <algorithm>
#include <cmath>

#include "absl/strings/str_join.h"
#include "core/data/errors.h"
#include "core/math/linear_algebra.h"
#include "core/prepare/preparation.h"

namespace gpserve {
namespace {

// The columns but the last that it takes to give the last all but exactly, by least squares; or
// none.
std::vector<Index> TermsOfIdentity(Matrix values) {
  constexpr double kUnexplained = 1e-5;  // of the variance
  values.rowwise() -= values.colwise().mean().eval();
  values.array().rowwise() /= values.colwise().norm().array().eval() + 1e-300;
  if (!values.allFinite()) return {};
  const Index d = values.cols() - 1;
  Matrix gram = values.leftCols(d).transpose() * values.leftCols(d);
  gram.diagonal().array() += 1e-9;
  const Matrix root = InverseCholesky(gram);
  const Vector slopes = LowerTransposeTimes(
      root, LowerTimes(root, values.leftCols(d).transpose() * Matrix(values.col(d))));
  if ((values.col(d) - values.leftCols(d).lazyProduct(slopes)).squaredNorm() > kUnexplained)
    return {};
  std::vector<Index> terms;
  for (Index j = 0; j < d; ++j) {
    if (std::abs(slopes[j]) > 0.01) terms.push_back(j);
  }
  return terms;
}

}  // namespace

void WarnOfIdentity(const Columns& predictors, Prepared& prepared) {
  constexpr size_t kMostRows = 400;
  constexpr size_t kSpareRows = 20;
  if (prepared.classes() > 0) return;
  RowIndices rows = prepared.rows.index;
  rows.resize(std::min(rows.size(), kMostRows));
  for (const bool logarithms : {false, true}) {
    const auto values_of = [&](const std::vector<double>& numbers) {
      return Vector::NullaryExpr(std::ssize(rows),
                                 [&](Index i) {
                                   const double value = numbers[rows[static_cast<size_t>(i)]];
                                   return logarithms ? std::log(value) : value;
                                 })
          .eval();
    };
    Columns columns = predictors;
    std::erase_if(columns, [&](const Column* column) {
      return column->is_text() || !values_of(column->numbers).allFinite();
    });
    if (columns.size() < 2 || (2 * columns.size()) + kSpareRows > rows.size()) continue;
    Matrix values(rows.size(), columns.size() + 1);
    for (Index j = 0; const Column* column : columns) values.col(j++) = values_of(column->numbers);
    values.rightCols(1) = values_of(prepared.target.values);
    std::vector<std::string> names;
    for (const Index j : TermsOfIdentity(std::move(values)))
      names.push_back(Quoted(columns[static_cast<size_t>(j)]->name));
    if (names.size() < 2) continue;
    prepared.summary.warnings.push_back(
        "columns " + absl::StrJoin(names, ", ") +
        " together give the target away; ignore any that will not be known when you predict");
    return;
  }
}

}  // namespace gpserve
