"""Scores series, counts, durations and groups beside R's usual models of each.

cd tests && /usr/bin/python3 -m benchmarks.targets FOLDER [KIND or SET]...

peers.R fills the folder, unless it has done so already. It needs the group `peers` of
deploy/packages.txt.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from support import Server

ROLES = {"exposure": "--exposure", "censored": "--censored", "group": "--group", "when": "--time"}


def score(server, kind, stem):
    train, test = f"{stem}.train.csv", f"{stem}.test.csv"
    header = pd.read_csv(train, nrows=0)
    flags = [word for name in ROLES if name in header for word in (ROLES[name], name)]
    fit = json.loads(server.cli("fit", "m", train, "--target", "y", "--json", *flags).stdout)
    scores = json.loads(server.cli("evaluate", "m", test, "--json").stdout)["scores"]
    return {
        "gpserve": scores["crps" if kind == "series" else "log_loss"],
        "cover": next(each["observed"] for each in scores["coverage"] if each["level"] == 0.9),
        "seconds": fit["fit_seconds"],
    }


def compare(server, folder, kind, peers):
    table = peers.pivot_table("score", ["set", "split"], "peer", sort=False)
    ours = [score(server, kind, folder / f"{name}.{split}") for name, split in table.index]
    sets = table.join(pd.DataFrame(ours, table.index)).groupby("set", sort=False).mean()
    best = sets[table.columns].min(axis=1)
    if kind == "series":
        sets["ratio"] = sets.gpserve / best
        each = {peer: np.exp(np.log(sets.gpserve / sets[peer]).mean()) for peer in table}
        summary = f"mean ratio {np.exp(np.log(sets.ratio).mean()):.3f}; to each peer {each}"
    else:
        sets["lead"] = best - sets.gpserve
        summary = f"mean lead {sets.lead.mean():+.4f}"
    print(sets.round(4).to_string())
    ahead = (sets.gpserve < best).sum()
    print(f"{kind}: ahead on {ahead} of {len(sets)}, cover {sets.cover.mean():.3f}, {summary}\n")


def main(folder, wanted):
    if not (folder / "peers.csv").exists():
        folder.mkdir(parents=True, exist_ok=True)
        subprocess.run(["Rscript", Path(__file__).with_name("peers.R"), folder], check=True)
    peers = pd.read_csv(folder / "peers.csv", names=["kind", "set", "split", "peer", "score"])
    if wanted:
        peers = peers[peers.kind.isin(wanted) | peers.set.isin(wanted)]
    with tempfile.TemporaryDirectory() as store, Server(store) as server:
        for kind, own in peers.groupby("kind", sort=False):
            compare(server, folder, kind, own)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
