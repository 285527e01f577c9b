#include "core/joint/particles.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "core/api/limits.h"
#include "core/data/errors.h"
#include "core/math/special.h"

namespace gpserve {
namespace {

constexpr Index kParticlesAtOnce = 1024;
// Proposals are wider than the chain's own draws, so that they reach what is unusual.
constexpr double kProposalSd = 1.5;
constexpr double kFewestThatCount = 32;  // as an effective sample size
constexpr Index kMostCopies = 32'768;

void ForEachRowOf(const Predictive& model, const Table& rows, Particles::Visitor visit) {
  const auto of_block = [&](const InputBlock& block) {
    model.ForEachUnivariate(block, [&](size_t i, const Univariate& each) {
      visit(static_cast<Index>(block.first + i), each);
    });
  };
  const auto done = model.inputs().ForEachBlock(rows, rows.rows(), 0, of_block);
  if (!done.ok()) throw Failure(done.status());
}

// One coordinate of some points that cover the unit cube evenly. The first is stratified, and the
// others step by the roots of primes.
Vector EvenLevels(size_t axis, Index count) {
  constexpr std::array<double, limits::kTargets> kPrimes = {0, 5, 2, 3, 7, 11, 13, 17};
  const double stride =
      axis == 0 ? 1 / static_cast<double>(count) : (1 + std::sqrt(kPrimes.at(axis))) / 2;
  return Vector::NullaryExpr(
      count, [&](Index i) { return std::fmod((static_cast<double>(i) + 0.5) * stride, 1.0); });
}

}  // namespace

Particles::Particles(const Chain& chain, Table rows, Index copies)
    : chain_(chain), rows_(std::move(rows)), copies_(copies) {
  const Index count = static_cast<Index>(rows_.rows()) * copies;
  loan_ = Supervisor::Borrow(16.0 * static_cast<double>(count * (std::ssize(chain) + 1)));
  values_ = residuals_ = Matrix::Constant(count, std::ssize(chain), NAN);
  log_weights_ = Vector::Zero(count);
}

Particles Particles::Weighed(const Chain& chain, Table row, const Vector& known, size_t targets,
                             Index copies) {
  const auto given = known.head(static_cast<Index>(targets));
  Particles particles(chain, std::move(row), given.hasNaN() ? copies : 1);
  Vector log_ratios = Vector::Zero(particles.size());
  for (size_t axis = 0; const double value : given) {
    if (!std::isnan(value)) {
      particles.Observe(Vector::Constant(1, value));
      continue;
    }
    const Vector scores = EvenLevels(axis++, copies).unaryExpr(&NormalQuantile);
    log_ratios += (1 - Square(kProposalSd)) / 2 * scores.cwiseAbs2();
    particles.Draw((kProposalSd * scores).unaryExpr(&NormalCdf));
  }
  particles.log_weights_.array() += log_ratios.array() - LogSumExp(SpanOf(log_ratios));
  // What is given may tie the others down so closely that next to no point meets it.
  const bool too_few = given.hasNaN() && particles.Weights().squaredNorm() > 1 / kFewestThatCount;
  if (!too_few || copies >= kMostCopies) return particles;
  return Weighed(chain, std::move(particles.rows_), known, targets,
                 std::min(8 * copies, kMostCopies));
}

double Particles::LogTotal() const {
  return log_weights_.maxCoeff() == -INFINITY ? -INFINITY : LogSumExp(SpanOf(log_weights_));
}

Particles Particles::Resampled(const std::vector<Index>& picks) const {
  Particles picked(chain_, rows_, std::ssize(picks));
  const auto all = Eigen::seqN(0, values_.cols());
  picked.values_ = values_(picks, all);
  picked.residuals_ = residuals_(picks, all);
  picked.next_ = next_;
  return picked;
}

Table Particles::Rows(Index first, Index count) const {
  std::vector<size_t> owners;
  for (Index i = first; i < first + count; ++i) owners.push_back(static_cast<size_t>(i / copies_));
  std::vector<Column> earlier;
  for (size_t k = 0; k < next_; ++k) {
    const auto column = static_cast<Index>(k);
    std::ranges::move(chain_[k].ColumnsOf(values_.col(column).segment(first, count),
                                          residuals_.col(column).segment(first, count)),
                      std::back_inserter(earlier));
  }
  return WithColumns(rows_.WithRows(owners), std::move(earlier));
}

void Particles::ForEachAlone(Visitor visit) const {
  ForEachRowOf(*chain_[next_].alone, rows_, [&](Index row, const Univariate& each) {
    for (Index i = row * copies_; i < (row + 1) * copies_; ++i) {
      if (i % kParticlesAtOnce == 0) Supervisor::Checkpoint();
      visit(i, each);
    }
  });
}

void Particles::ForEachNext(Visitor visit) const {
  const ChainLink& link = chain_[next_];
  if (!link.conditional) return ForEachAlone(visit);
  for (Index first = 0; first < size(); first += kParticlesAtOnce)
    ForEachRowOf(*link.conditional, Rows(first, std::min(kParticlesAtOnce, size() - first)),
                 [&](Index i, const Univariate& each) { visit(first + i, each); });
}

void Particles::Advance(absl::FunctionRef<double(Index, const Univariate&)> value_of) {
  const ChainLink& link = chain_[next_];
  const auto column = static_cast<Index>(next_);
  const bool has_residual = link.alone->classes() == nullptr && next_ + 1 < chain_.size();
  const auto add_residual = [&](Index i, const Univariate& alone) {
    residuals_(i, column) = ResidualOf(alone, values_(i, column));
  };
  ForEachNext([&](Index i, const Univariate& each) {
    values_(i, column) = value_of(i, each);
    if (has_residual && !link.conditional) add_residual(i, each);
  });
  if (has_residual && link.conditional) ForEachAlone(add_residual);
  ++next_;
}

void Particles::Draw(const Vector& levels) {
  Advance([&](Index i, const Univariate& each) { return each.Quantile(levels[i]); });
}

void Particles::Observe(const Vector& values) {
  Advance([&](Index i, const Univariate& each) {
    const double y = values[i / copies_];
    log_weights_[i] += std::isnan(y) ? y : each.LogScore(y);
    return y;
  });
}

absl::Status CheckRows(const Chain& chain, const Table& rows, uint64_t first_row) {
  const Vector blanks = Vector::Constant(static_cast<Index>(rows.rows()), NAN);
  Table seen = rows;
  for (const ChainLink& link : chain) {
    for (const auto& model : {link.alone, link.conditional}) {
      if (!model) continue;
      GPSERVE_RETURN_IF_ERROR(model->inputs().encoder().Read(seen, first_row).status());
      GPSERVE_RETURN_IF_ERROR(model->inputs().row_contexts().Read(seen, first_row).status());
    }
    seen = WithColumns(std::move(seen), link.ColumnsOf(blanks, blanks));
  }
  return absl::OkStatus();
}

}  // namespace gpserve
