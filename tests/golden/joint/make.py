"""Saves each golden joint model that is missing:  cd tests && /usr/bin/python3 -m golden.joint.make

It never replaces a file. A new layout gets a new name here, and the old files stay.
"""

import json
import tempfile

import numpy as np
from support import Server, table
from support.cases import export

from golden.joint.questions import FOLDER, ask, spreads_of_totals

KINDS = {
    "panel": {"time": "week", "group": "shop", "effort": "EFFORT_LOW"},
    "bounded-regression": {
        "ignore": ["week", "shop"],
        "task": "TASK_REGRESS",
        "categorical": ["late"],
        "lower_bound": -6,
        "anchors": 8,
    },
}


def panel(weeks=24, shops=3):
    random = np.random.default_rng(1)
    week, shop = np.divmod(np.arange(weeks * shops), shops)
    x, error, noise, luck = random.normal(size=(4, len(week)))
    error = 0.6 * (error + random.normal(size=weeks)[week])
    return table(
        x=x,
        week=week,
        shop=[f"s{k}" for k in shop],
        sold=x + error,
        late=np.where(3 * error + luck > 0, "yes", "no").tolist(),
        cost=1 + x / 2 + error + noise / 2,
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as store, Server(store) as server:
        api = server.api
        for name, options in KINDS.items():
            if not (file := FOLDER / f"{name}.model").exists():
                api.Fit(name=name, targets=["sold", "late", "cost"], table=panel(), options=options)
                said = {"answers": ask(api, name), "totals": spreads_of_totals(api, name)}
                file.with_suffix(".json").write_text(json.dumps(said) + "\n")
                print(f"{file.name}: {file.write_bytes(export(api, name))} bytes")
