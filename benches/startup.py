"""How long a fresh process takes, beside one that only imports NumPy."""

import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import netsieve as ns
from tables import print_table
from timing import timed

ROUNDS = 9
COMMANDS = {
    "`import numpy`": ["-c", "import numpy"],
    "`import netsieve`": ["-c", "import netsieve"],
    "That, `load` and `predict`": ["-c", "import netsieve as ns; ns.load('m.json').predict([[1]])"],
    "`netsieve --help`": ["-m", "netsieve", "--help"],
    "`netsieve export` to C": ["-m", "netsieve", "export", "m.json", "--out", "m.c"],
    "`netsieve predict` on a CSV file": ["-m", "netsieve", "predict", "m.json", "rows.csv"],
}


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        ns.Network([[[2.0]]], [[1.0]], input_names=["flow"]).save(Path(folder, "m.json"))
        Path(folder, "rows.csv").write_text("flow\n1\n2\n")

        def run(words: list[str]) -> None:
            subprocess.run([sys.executable, *words], cwd=folder, check=True, capture_output=True)

        rounds = [[timed(run, words)[0] for words in COMMANDS.values()] for _ in range(ROUNDS)]
    medians = map(statistics.median, zip(*rounds, strict=True))
    print_table({"process": name, "seconds": s} for name, s in zip(COMMANDS, medians, strict=True))


if __name__ == "__main__":
    main()
