"""BoTorch on two problems of suggest_benchmark.cc, with its default GP and closed-form rules.

python suggest_peer.py SEEDS      in an environment that has botorch
"""

import sys
import time
import warnings
from collections.abc import Callable

import torch
from botorch.acquisition.analytic import LogConstrainedExpectedImprovement
from botorch.acquisition.multi_objective.analytic import ExpectedHypervolumeImprovement
from botorch.fit import fit_gpytorch_mll
from botorch.models import SingleTaskGP
from botorch.optim import optimize_acqf
from botorch.test_functions import BraninCurrin, Hartmann
from botorch.utils.multi_objective.box_decompositions import (
    DominatedPartitioning,
    FastNondominatedPartitioning,
)
from gpytorch.mlls import ExactMarginalLogLikelihood
from torch import Tensor


def search(
    run: Callable[[Tensor], Tensor],
    acquisition: Callable[[SingleTaskGP, Tensor], object],
    x: Tensor,
    runs: int,
) -> Tensor:
    bounds = torch.stack([torch.zeros(x.shape[1]), torch.ones(x.shape[1])])
    while len(x) < runs:
        model = SingleTaskGP(x, y := run(x))
        fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
        best, _ = optimize_acqf(acquisition(model, y), bounds, 1, num_restarts=10, raw_samples=512)
        x = torch.cat([x, best])
    return run(x)


def branin_currin() -> float:
    problem = BraninCurrin(negate=True)

    def acquisition(model: SingleTaskGP, y: Tensor) -> object:
        boxes = FastNondominatedPartitioning(problem.ref_point, y)
        return ExpectedHypervolumeImprovement(model, problem.ref_point.tolist(), boxes)

    y = search(problem, acquisition, torch.rand(6, 2), 50)
    return float(problem.max_hv - DominatedPartitioning(problem.ref_point, y).compute_hypervolume())


def constrained_hartmann() -> float:
    def run(x: Tensor) -> Tensor:
        return torch.stack([Hartmann(negate=True)(x), x.sum(1)], 1)

    def best(y: Tensor) -> Tensor:
        return (y[:, 0] * (y[:, 1] <= 3)).max()

    def acquisition(model: SingleTaskGP, y: Tensor) -> object:
        return LogConstrainedExpectedImprovement(model, best(y), 0, {1: (None, 3.0)})

    return float(3.32237 - best(search(run, acquisition, torch.rand(10, 6), 80)))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    torch.set_default_dtype(torch.float64)
    torch.set_num_threads(1)
    for seed in range(int(sys.argv[1])):
        for problem in branin_currin, constrained_hartmann:
            torch.manual_seed(seed)
            start = time.process_time()
            gap = problem()
            print(
                f"{problem.__name__}: gap {gap:.4f} in {time.process_time() - start:.0f} s",
                flush=True,
            )
