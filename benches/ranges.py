"""What clipping does to the default MLP on real tables, with heavy tails and with bad cells.

Usage: python benches/ranges.py DATA
"""

import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import netsieve as ns

SEEDS = 5
# The table, its target, the number of inputs, and the columns in which one training cell is 9999.
CASES = {
    "naval": ("naval", "compressor_decay", 16, ()),
    "naval, with two cells of 9999": ("naval", "compressor_decay", 16, ("T2", "P2")),
    "cpu_act": ("cpu_act", None, 21, ()),
    "spambase": ("spambase", None, 57, ()),
}


def performance(frame, target, inputs, spoiled, seed, extrapolate):
    frame = frame.sample(frac=1, random_state=seed).astype(float)
    X, y, cut = frame.iloc[:, :inputs], frame[target or frame.columns[-1]], len(frame) * 3 // 4
    training = X[:cut].copy()
    for row, name in enumerate(spoiled):
        training.loc[training.index[row], name] = 9999
    kind = ns.MLPClassifier if y.nunique() == 2 else ns.MLPRegressor
    model = kind(extrapolate=extrapolate, random_state=seed).fit(training, y[:cut])
    return model.network_.performance(X[cut:], y[cut:])


def main(folder):
    warnings.filterwarnings("ignore", ".*lie far from all others")
    print("| Table | Clipped | `extrapolate=True` |\n|---|---|---|")
    for title, (name, *case) in CASES.items():
        frame, cells = pd.read_csv(folder / f"{name}.csv.gz"), [title]
        for extrapolate in (False, True):
            runs = [performance(frame, *case, seed, extrapolate) for seed in range(SEEDS)]
            cells.append(f"{np.mean(runs):.3f} ({min(runs):.3f})")
        print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
