"""``netsieve export`` in each type."""

import re

import numpy as np
import pytest

import netsieve as ns
from c_support import library_of, run_c
from cli_support import run, sample, write

TABLE = sample()
X = TABLE.drop(columns="y")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    write(folder, TABLE)
    ns.MLPRegressor((4,), random_state=0).fit(X, TABLE.y).network_.save(folder / "values.json")
    ns.MLPClassifier((4,), random_state=0).fit(X, TABLE.y > 9).network_.save(folder / "labels.json")
    ns.load(folder / "values.json").quantize(X, "int8").save(folder / "rounded.json")
    return folder


@pytest.mark.parametrize("dtype", ["float32", "int16", "int8"])
def test_the_printed_size_and_error_are_those_of_the_written_code(dtype, folder, tmp_path):
    network, out = ns.load(folder / "values.json"), tmp_path / "out.c"
    options = ["--dtype", dtype, "--data", folder / "table.csv", "--name", "net", "--out", out]
    printed = run("export", folder / "values.json", *options).out
    outputs = run_c(library_of(out.read_text(), tmp_path), "net", network, X, dtype)[1]
    worst = np.abs(outputs[:, 0] - network.predict(X)).max()
    stated = float(re.search(r"error in y on 300 rows: .* (\S+) at worst", printed)[1])
    assert stated == pytest.approx(worst, rel=0.8 if dtype == "float32" else 0.05)
    is_float = dtype == "float32"
    footprint = network.footprint(dtype) if is_float else network.quantize(X, dtype).footprint()
    assert f"at most {footprint.flash_bytes:,} bytes of flash" in printed


def test_code_on_standard_output_is_not_mixed_with_the_report(folder):
    options = ["--format", "c", "--dtype", "int16", "--data", folder / "table.csv"]
    outcome = run("export", folder / "labels.json", *options)
    assert outcome.out == ns.load(folder / "labels.json").quantize(X).to_c()
    assert "the class differs in 0" in outcome.err


def test_floats_are_measured_over_the_ranges_without_rows(folder, tmp_path):
    for name in ("model.c", "model.onnx"):
        outcome = run(
            "export", folder / "values.json", "--dtype", "float32", "--out", tmp_path / name
        )
        assert "error over the inputs' ranges" in outcome.out
        assert (tmp_path / name).exists()


def test_a_saved_quantized_network_exports_and_predicts(folder, tmp_path):
    saved = folder / "rounded.json"
    outcome = run("export", saved, "--out", tmp_path / "net.c", "--header-file", "--self-test")
    assert outcome.out.startswith("int8 on a Cortex-M0")
    assert "netsieve_self_test" in (tmp_path / "net.h").read_text()
    rows = run("predict", saved, folder / "table.csv").rows[1:]
    np.testing.assert_array_equal(np.array(rows, float)[:, 0], ns.load(saved).predict(X))


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("values.json --dtype int8 --out a.c", "--data"),
        ("values.json --dtype int8 --data table.csv --out a.onnx", "C only"),
        ("values.json --dtype int8 --data table.csv --format c --out table.csv", "overwrite"),
        ("values.json --format c --header-file", "path"),
        ("values.json --out a.onnx --self-test", "for C"),
        ("rounded.json --dtype float32 --out a.c", "already rounded"),
        ("rounded.json --out a.onnx", "C only"),
    ],
)
def test_what_cannot_be_exported_is_refused_by_its_cause(line, cause, folder, monkeypatch):
    monkeypatch.chdir(folder)
    assert cause in run("export", *line.split()).error
    assert not list(folder.glob("a.*"))
