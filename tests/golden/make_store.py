"""Has a release's own server write a whole store, and records what it then says.

    cd tests && GPSERVE_BIN=ITS/build/bin /usr/bin/python3 -m golden.make_store COMMIT

It never replaces a store.
"""

import json
import sys

import numpy as np
from google.protobuf.json_format import MessageToDict
from support import Server, table
from support.cases import export, fit, import_file, inventory

from golden.questions import FOLDER, ask

STORES = FOLDER / "stores"


def rows(seed, classify):
    random = np.random.default_rng(seed)
    x, noise = random.normal(size=(2, 30))
    kind, hour = random.choice(["a", "b"], 30), random.uniform(0, 24, 30)
    y = 2 * x + (kind == "a") + noise / 2
    y = np.where(y > 0.5, "oui", "déjà").tolist() if classify else y
    return table(x=x, kind=kind.tolist(), hour=hour, y=y)


def fill(api):
    for seed in range(4):
        fit(api, "classes", rows(seed, True), request_id=f"fit-{seed + 1}")
    for model, alias in [("1", "canary"), ("1", "prod"), ("3", "canary"), ("3", "dropped")]:
        api.SetAlias(model=f"classes@{model}", alias=alias)
    api.SetAlias(model="classes", alias="dropped", remove=True)
    fit(api, "amounts.v-2", rows(4, False), options={"anchors": 8, "periodic": {"hour": 24}})
    api.SetAlias(model="amounts.v-2", alias="prod")
    fit(api, "amounts.v-2", rows(5, False), options={"task": "TASK_REGRESS"})
    for name in ["imported", "retired"]:
        import_file(api, name, export(api, "classes@2"))
    for model in ["classes@2", "classes@4", "retired"]:
        api.DeleteModel(model=model)


def account(api):
    """The listing, and the description and the answers of every reference."""
    references = [
        name + label
        for name, (versions, aliases) in inventory(api).items()
        for label in ["", *(f"@{each}" for each in [*versions, *sorted(aliases)])]
    ]
    return {
        "listing": MessageToDict(api.ListModels()),
        "descriptions": {each: MessageToDict(api.GetModel(model=each)) for each in references},
        "answers": {each: ask(api, each) for each in references},
    }


if __name__ == "__main__":
    store = STORES / sys.argv[1]
    store.mkdir(parents=True)
    with Server(store) as server:
        fill(server.api)
        store.with_suffix(".json").write_text(
            json.dumps(account(server.api), sort_keys=True) + "\n"
        )
