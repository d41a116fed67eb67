"""A SeriesNetwork's C and ONNX, step by step against its own predictions."""

import ctypes
import subprocess

import numpy as np
import onnx
import onnxruntime
import pytest

import boards
from c_support import WARNINGS, library_of, needs
from netsieve._base.types import Runtime
from netsieve._data.table import Table
from netsieve._model.series.recording import Recording
from netsieve._network.series import readings_for
from series_support import TARGETS, answers, measured_for, random_series, signals

X = signals()
READINGS = np.c_[X.u, X["mode"].map({"low": 0, "high": 1}).fillna(-1), X.v]
CASES = [*((target, 3) for target in TARGETS), ("one", 0)]


def stepped(library, network, numbers, real, measures):
    state, found = ctypes.create_string_buffer(b"\x55" * 4096), []
    library.net_reset(state)
    for t, (row, measured) in enumerate(
        zip(READINGS.astype(real), numbers.astype(real), strict=True)
    ):
        outputs = np.zeros(
            len(network.classes) if network.classes is not None else numbers.shape[1], real
        )
        status = library.net_step(state, row.copy().ctypes, outputs.ctypes)
        if network._model.target.link in ("logistic", "softmax"):
            assert status == outputs.argmax()
        if measures(t):
            library.net_measure(state, measured.copy().ctypes)
        found.append(outputs)
    return np.array(found)


@needs("cc")
@pytest.mark.parametrize("dtype", ["float64", "float32", "int16", "int8"])
@pytest.mark.parametrize(("target", "units"), CASES)
def test_c_gives_the_same_steps(target, units, dtype, tmp_path):
    exact = random_series(target, units)
    network, (y, numbers) = (
        exact.quantize(dtype=dtype) if "int" in dtype else exact,
        measured_for(exact),
    )
    library = library_of(
        network.to_c(name="net", dtype=dtype),
        tmp_path,
        "-O2",
        "-fsanitize=undefined",
        "-fsanitize-undefined-trap-on-error",
    )
    real, tolerance = (np.float64, 1e-12) if dtype == "float64" else (np.float32, 3e-6)
    for horizon, measures in ((1, lambda t: True), ("free", lambda t: t < network.memory)):
        expected = answers(network, X, y, horizon=horizon)
        found = stepped(library, network, numbers, real, measures)
        np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance * np.abs(expected).max())
        spread = np.ptp(wanted := answers(exact, X, y, horizon=horizon), axis=0)
        assert (np.abs(found - wanted) <= spread * (0.1 if dtype == "int8" else 2e-3)).all()


@needs("cc")
@pytest.mark.parametrize("target", ["two", "classes"])
def test_the_judges_float32_is_the_codes(target, tmp_path):
    network = random_series(target)
    model, unknown = network._model, np.full((60, network._model.target.width), np.nan)
    rows = Recording(readings_for(model, Table.of(X)), unknown, np.ones(60), np.array([0, 60]))
    judged, exact = (
        model.outputs(rows, None, dtype, Runtime(1)) for dtype in ("float32", "float64")
    )
    library = library_of(network.to_c(name="net", dtype="float32"), tmp_path, "-ffp-contract=off")
    found = stepped(library, network, unknown, np.float32, lambda t: False)
    assert not np.array_equal(judged, exact)
    if target == "two":
        assert np.array_equal(found, model.target.decode(judged).astype(np.float32))
    else:
        np.testing.assert_allclose(found, judged, atol=5e-7)


@needs("cc")
def test_no_integer_input_overflows(tmp_path):
    source = random_series("classes").quantize().to_c(name="net")
    library = library_of(
        source, tmp_path, "-fsanitize=undefined", "-fsanitize-undefined-trap-on-error"
    )
    state, outputs = ctypes.create_string_buffer(4096), np.zeros(3, np.int32)
    library.net_reset(state)
    for row in np.random.default_rng(0).choice(
        [-(2**31), 1 - 2**31, -1, 0, 1, 2**31 - 1], (500, 3)
    ):
        assert (
            library.net_step_fixed(state, row.astype(np.int32).ctypes, outputs.ctypes)
            == outputs.argmax()
        )
        library.net_measure_fixed(state, row.astype(np.int32).ctypes)


@needs("arm-none-eabi-gcc", "g++")
@pytest.mark.parametrize("dtype", ["float64", "float32", "int16", "int8"])
@pytest.mark.parametrize("target", ["one", "log", "classes"])
def test_it_links_within_its_footprint_and_without_ram(target, dtype, tmp_path):
    network, source = random_series(target), tmp_path / "net.c"
    network.to_c(source, name="net", dtype=dtype, header=True)
    subprocess.run(["g++", "-x", "c++", "-fsyntax-only", *WARNINGS, source], check=True)
    suffix = "_fixed" * ("int" in dtype)
    for processor in boards.BOARDS:
        others = f"-Wl,-u,net_reset,-u,net_measure{suffix}"
        linked = boards.linked(
            boards.compiled(source, processor), processor, f"net_step{suffix}", others
        )
        assert linked.flash <= network.footprint(dtype, processor=processor).flash_bytes
        assert "malloc" not in linked.symbols
        # Padding aside, only the C library's errno may take any.
        assert linked.ram < 4 or (target != "one" and "float" in dtype)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize(("target", "units"), CASES)
def test_onnx_gives_the_same_steps(target, units, dtype):
    network = random_series(target, units)
    (y, numbers), proto = measured_for(network), network.to_onnx(dtype=dtype)
    onnx.checker.check_model(proto, full_check=True)
    session = onnxruntime.InferenceSession(proto.SerializeToString())
    assert [entry.name for entry in session.get_inputs()] == ["X", "state"]
    for horizon, last in ((1, 60), ("free", network.memory)):
        state, found = np.zeros((1, session.get_inputs()[1].shape[1]), dtype), []
        for t, row in enumerate(READINGS.astype(np.float32)):
            measured = (
                {"measured": numbers[None, t - 1].astype(np.float32)} if 0 < t <= last else {}
            )
            *_, outputs, state = session.run(None, {"X": row[None], "state": state, **measured})
            found.append(outputs[0])
        np.testing.assert_allclose(
            found, answers(network, X, y, horizon=horizon), rtol=1e-5, atol=1e-5
        )
