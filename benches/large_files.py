"""The command on a table that does not fit in memory, beside DuckDB's own reading and writing.

    python benches/large_files.py FOLDER [--rows 100000000] [--format parquet] [STEP ...]

The steps are make, shrink and predict; by default all. FOLDER gets the table, which takes 80 bytes
a row as Parquet and 150 as CSV. Each command runs with 2 GB of address space.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import time
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

import netsieve as ns

CAP = 2 * 10**9
FILE_ROWS = 1_000_000
INPUTS = [f"v{j}" for j in range(19)]


def part(seed: int, rows: int) -> pa.Table:
    """Friedman's first problem: five of the inputs matter."""
    rng = np.random.default_rng(seed)
    x = rng.random((len(INPUTS), rows), np.float32).round(5)
    y = 10 * np.sin(np.pi * x[0] * x[1]) + 20 * (x[2] - 0.5) ** 2 + 10 * x[3] + 5 * x[4]
    y += rng.standard_normal(rows, np.float32)
    return pa.table([*x, y.round(3)], [*INPUTS, "y"])


def make(table: Path, rows: int, kind: str) -> None:
    table.mkdir(parents=True)
    for seed, start in enumerate(range(0, rows, FILE_ROWS)):
        values, path = part(seed, min(FILE_ROWS, rows - start)), table / f"part-{seed:04}.{kind}"
        if kind == "csv":
            pyarrow.csv.write_csv(values, path)
        else:
            pq.write_table(values, path, row_group_size=2**17, use_dictionary=False)


def capped(title: str, *arguments: object) -> tuple[tuple[float, float], str]:
    """The seconds and CPU seconds that Python takes with these arguments, and what it prints."""
    start = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, *map(str, arguments)],
        stdout=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (CAP, CAP)),
    )
    printed = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    seconds, processor = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
    if status:
        raise SystemExit(f"{title} failed")
    print(f"{title}: {seconds:.1f} s, {processor:.1f} CPU s, {usage.ru_maxrss / 1024:.0f} MB")
    return (seconds, processor), printed


def shrink(table: Path) -> None:
    options = "--target", "y", "--json", "--out", table.with_name("small.json")
    facts = json.loads(capped("shrink", "-m", "netsieve", "shrink", table, *options)[1])
    print({key: facts[key] for key in ("rows", "test_rows", "kept", "network")})


def predict(table: Path, kind: str) -> None:
    """The peer reads only the model's columns too, and writes their sum."""
    first = part(0, 5000).to_pandas()
    full = ns.MLPRegressor((32, 16), random_state=0).fit(first[INPUTS], first.y).network_
    full.save(table.with_name("full.json"))
    for name in ("small", "full"):
        model, out = table.with_name(f"{name}.json"), table.with_name(f"out.{kind}")
        network = ns.load(model)
        total = " + ".join(f"{column}::DOUBLE" for column in network.input_names)
        query = f"COPY (SELECT {total} AS y FROM '{table}/*.{kind}') TO '{out}'"
        script = "import duckdb, sys; duckdb.sql('SET enable_progress_bar = false; ' + sys.argv[1])"
        peer, _ = capped("DuckDB", "-c", script, query)
        rows = duckdb.sql(f"FROM '{out}'").count("*").fetchall()[0]
        out.unlink()
        command = "predict", model, table, "--out", out, "--quiet"
        ours, _ = capped(f"predict, {network}", "-m", "netsieve", *command)
        written = duckdb.sql(f"FROM '{out}'")
        assert written.count("*").fetchall()[0] == rows
        expected = network.predict(part(0, min(FILE_ROWS, rows[0])).to_pandas()[:1000])
        np.testing.assert_allclose(written.limit(1000).fetchnumpy()["y"], expected, atol=1e-4)
        out.unlink()
        print(f"  {ours[0] / peer[0]:.1f} times DuckDB's time, {ours[1] / peer[1]:.1f} in CPU time")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("steps", nargs="*", default=["make", "shrink", "predict"])
    parser.add_argument("--rows", type=int, default=100_000_000)
    parser.add_argument("--format", choices=["parquet", "csv"], default="parquet")
    given = parser.parse_intermixed_args()
    folder = given.folder / given.format
    if "make" in given.steps:
        make(folder, given.rows, given.format)
    if "shrink" in given.steps:
        shrink(folder)
    if "predict" in given.steps:
        predict(folder, given.format)
