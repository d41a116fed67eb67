"""The command that reruns the papers' experiments, on a few networks."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np

import netsieve as ns

BENCHES = Path(__file__).parents[1] / "benches"


def rerun(folder, *options):
    command = [sys.executable, "-m", "papers", "--output", folder, *options]
    serial = os.environ | {"LOKY_MAX_CPU_COUNT": "1"}  # workers would take longer to start
    return subprocess.check_output(command, cwd=BENCHES, env=serial, text=True)


def row_of(page, label):
    [line] = [line for line in page.splitlines() if line.startswith(f"| {label} |")]
    return [cell.strip() for cell in line.removeprefix(f"| {label} |").split("|")[:-1]]


def test_without_data_the_artificial_problems_are_rerun_and_the_others_named(tmp_path):
    old = "Prose\n<!-- rule -->\nstale\n<!-- /rule -->\n<!-- boston -->\nkept\n<!-- /boston -->\n"
    (tmp_path / "papers.md").write_text(old)
    printed = rerun(tmp_path, "--networks", "2")
    assert "Skipped boston for lack of data" in printed
    assert "Skipped delve for lack of data" in printed
    rule, rest = (tmp_path / "papers.md").read_text("utf-8").split("<!-- /rule -->")
    assert rule.startswith("Prose")
    assert "stale" not in rule
    assert "<!-- boston -->\nkept\n" in rest
    assert row_of(rule, "`partial_retraining`")[::2] == ["2", "2"]
    assert min(map(float, row_of(rest, "`partial_retraining`"))) >= 0.99
    assert (tmp_path / "images" / "papers-friedman.png").is_file()


def test_the_delve_sets_at_hand_are_run_and_the_missing_ones_named(tmp_path):
    table = np.column_stack(ns.datasets.robot_arm(2048, random_state=0))
    np.savetxt(tmp_path / "kin-8fm.data", table)
    printed = rerun(tmp_path, "--only", "delve", "--data", tmp_path)
    [skipped] = [line for line in printed.splitlines() if line.startswith("Skipped delve")]
    assert "kin-8nm" in skipped
    assert "kin-8fm" not in skipped
    page = (tmp_path / "papers.md").read_text("utf-8")
    floating, fixed = (float(row_of(page, f"kin-8fm | {name}")[0]) for name in ("SFFS", "PTA(2,1)"))
    assert floating < fixed < 1
