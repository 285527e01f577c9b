"""The chains converge on ordinary tables."""

import numpy as np
from support import table
from support.user import write_csv


def test_two_sharp_branches_that_move(server, tmp_path):
    random = np.random.default_rng(1)
    x = random.uniform(0, 1, 300)
    y = random.choice([-1, 1], 300) * (1 + x) + random.normal(0, 0.15, 300)
    file = write_csv(tmp_path / "rows.csv", x=x, y=y)
    server.cli("fit", "m", file, "--target", "y", "--inference", "mcmc")
    assert server.api.GetModel(model="m").model.mcmc.r_hat < 1.05
    at = server.api.ConditionalDensity(model="m", table=table(x=[0.5] * 3), y=[-1.5, 0, 1.5]).at_y
    peak = 0.5 / (0.15 * np.sqrt(2 * np.pi))
    assert np.allclose(at.density, [peak, 0, peak], rtol=0.4, atol=0.01)
