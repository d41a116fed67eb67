"""Which columns and cells a fit uses, and that every export then reads them alike."""

import subprocess

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse
import xarray
from sklearn.metrics import log_loss, r2_score

import netsieve as ns
from c_support import library_of, needs, run_c
from export_support import run_onnx, run_torch

RNG = np.random.default_rng(0)
AREA = RNG.uniform(20, 120, 600)
TOWNS = pd.DataFrame({"area": AREA, "town": RNG.choice(["York", "New Leeds", "7", None], 600)})
PRICE = 3 * AREA + 50 * (TOWNS.town == "York") - 40 * TOWNS.town.isna() + 20 * (TOWNS.town == "7")


def fit(X, y, kind=ns.MLPRegressor):
    return kind(16, random_state=0).fit(X, y)


def assert_exports_agree(network, X, folder, *flags):
    is_values = network.classes is None
    expected = (network.predict if is_values else network.predict_proba)(X).reshape(len(X), -1)
    close = {"rtol": 1e-4, "atol": 1e-4}
    model = network.to_sklearn()
    found = (model.predict if is_values else model.predict_proba)(X)
    np.testing.assert_allclose(found.reshape(expected.shape), expected, **close)
    np.testing.assert_allclose(run_onnx(network, X)[-1], expected, **close)
    rounded = network.quantize(X, "int16")
    library = library_of(
        network.to_c(name="a", dtype="float32") + rounded.to_c(name="b"), folder, *flags
    )
    np.testing.assert_allclose(run_c(library, "a", network, X, "float32")[1], expected, **close)
    np.testing.assert_allclose(run_c(library, "b", network, X, "int16")[1], expected, 0.02, 0.02)
    network.save(folder / "model.json")
    backs = [ns.load(folder / "model.json"), ns.as_network(model)]
    for back in [*backs, ns.as_network(network.to_onnx())] if is_values else backs:
        np.testing.assert_allclose(back.predict(X), network.predict(X), **close)
    np.testing.assert_allclose(run_torch(network.to_torch(), network, X), expected, **close)


def test_other_spellings_of_a_category_mean_the_same_in_every_export(tmp_path):
    network = fit(TOWNS, PRICE).network_
    towns = ["York", "YORK", "York ", " new  leeds", "NA", None, "n/a", "7", "Hull", "Yorks"]
    X = pd.DataFrame({"area": 70.0, "town": towns})
    assert np.ptp(network.predict(X)[:3]) == 0
    assert_exports_agree(network, X, tmp_path)
    coded = pd.DataFrame({"area": 70.0, "town": ["007", "7.0"]})
    np.testing.assert_allclose(network.to_sklearn().predict(coded), network.predict(X)[7])
    np.testing.assert_allclose(run_onnx(network, coded)[0][:, 0], network.predict(X)[7], 1e-6)
    arrow = pa.table({"area": X.area, "town": pa.array(towns).dictionary_encode()})
    np.testing.assert_allclose(network.to_sklearn().predict(arrow), network.predict(X))


@pytest.mark.parametrize("flags", [(), ("-Ofast",)])
def test_a_code_of_nines_is_a_gap_everywhere(tmp_path, flags):
    X = pd.DataFrame({"a": np.where(np.arange(600) % 3, AREA, -999), "b": AREA[::-1]})
    y = np.where(np.arange(600) % 120 == 1, -999, AREA + AREA[::-1])
    with pytest.warns(ns.NetsieveWarning, match="holds -999 in (5|200) row") as caught:
        network = fit(X, y).network_
    assert len(caught) == 2
    gaps = X.replace(-999, np.nan)
    np.testing.assert_array_equal(network.predict(X), network.predict(gaps))
    assert r2_score(AREA + AREA[::-1], network.predict(X)) > 0.75
    assert_exports_agree(network, pd.concat([X[:9], gaps[:9]]), tmp_path, *flags)


@pytest.mark.filterwarnings("error")
def test_zeros_beside_large_amounts_and_a_price_of_99_are_no_gaps():
    X = np.c_[np.where(np.arange(600) % 3, 1e6 + AREA, 0), AREA.clip(max=99).round()]
    assert fit(X, X[:, 1]).score(X, X[:, 1]) > 0.99


def test_several_labels_each_get_a_probability(tmp_path):
    X = pd.DataFrame(RNG.normal(size=(900, 4)), columns=list("abcd"))
    y = pd.DataFrame({"hot": X.a > 0, "wet": X.a + X.b > 1, "old": X.c.abs() > 1}) * 1
    result = ns.shrink(X[:600], y[:600], random_state=0)
    shares = result.predict_proba(X[600:])
    assert result.names == ["a", "b", "c"]
    assert result.network.classes.tolist() == ["hot", "wet", "old"]
    assert (result.predict(X[600:]) == y[600:]).to_numpy().mean() > 0.95
    losses = [
        [log_loss(own, p), log_loss(own, own * 0 + own.mean())]
        for own, p in zip(y[600:].T.to_numpy(), shares.T, strict=True)
    ]
    expected = 1 - np.divide(*np.sum(losses, axis=0))
    assert result.network.performance(X[600:], y[600:]) == pytest.approx(expected)
    result.report(tmp_path / "report.html")
    assert_exports_agree(result.network, X[600:650][result.names], tmp_path)
    assert ns.significance(X, y, random_state=0).select(0.01) == ("a", "b", "c")
    assert (ns.RBFClassifier(random_state=0).fit(X, y).predict(X) == y).to_numpy().mean() > 0.9


def test_a_time_that_float32_cannot_resolve_stays_a_double_in_onnx():
    X = pd.DataFrame({"t0": 1.7e9 + 6 * AREA, "x": AREA[::-1]})
    for table in (X, X.assign(town=TOWNS.town)):
        network = fit(table, AREA).network_
        assert r2_score(AREA, run_onnx(network, table)[0]) > 0.999


def test_a_duration_has_one_unit():
    waits = pd.DataFrame({"wait": pd.to_timedelta(AREA.round(), unit="s")}).astype("m8[ns]")
    model = fit(waits, AREA)
    assert model.score(waits.astype("m8[us]"), AREA) > 0.99
    with pytest.raises(TypeError, match="holds durations"):
        fit(pd.DataFrame({"wait": AREA}), AREA).predict(waits)


def test_sparse_and_labelled_arrays_are_tables():
    X = np.c_[AREA, AREA > 100]
    model = fit(scipy.sparse.csr_array(X), AREA)
    for table in (scipy.sparse.csc_matrix(X), xarray.DataArray(X)):
        np.testing.assert_array_equal(model.predict(table), fit(X, AREA).predict(X))


def test_many_categories_that_matter_are_all_used():
    codes, effects = RNG.integers(300, size=4000), RNG.normal(size=300)
    X = pd.DataFrame({"postcode": [f"N{code}" for code in codes]})
    y = effects[codes] + 0.1 * RNG.normal(size=4000)
    assert fit(X[:3000], y[:3000]).score(X[3000:], y[3000:]) > 0.9


def test_a_counter_is_left_out_and_a_sweep_is_not():
    X = pd.DataFrame(
        {
            "x": AREA,
            "heat": np.arange(20, 620),
            "n": np.arange(600),
            "id": RNG.permutation(600) + 5000,
        }
    )
    with pytest.warns(ns.NetsieveWarning, match="left out '(n|id)'") as caught:
        model = fit(X, X.heat)
    assert len(caught) == 2
    assert list(model.network_.input_ranges) == ["x", "heat"]


def test_a_trend_goes_on_for_a_stretch_and_a_wild_reading_is_still_clipped():
    model = fit(AREA[:, None], 3 * AREA)
    np.testing.assert_allclose(model.predict([[150], [200], [300]]), [450, 600, 900], rtol=0.05)
    assert model.predict([[65535]]) < 1100


def test_a_rising_series_is_predicted_from_its_lags():
    steps = np.arange(1014)
    series = 0.02 * steps + 2 * np.sin(2 * np.pi * steps / 7) + 0.2 * RNG.normal(size=1014)
    lags = np.lib.stride_tricks.sliding_window_view(series, 15)
    result = ns.shrink(lags[:800, :14], lags[:800, 14], random_state=0)
    later = r2_score(lags[800:, 14], result.predict(lags[800:, :14]))
    assert later > max(0.9, result.performance - 0.05)


@needs("gcc")
@pytest.mark.parametrize("dtype", ["float32", "int16"])
def test_a_category_that_is_a_fraction_matches_under_excess_precision(dtype, tmp_path):
    X = pd.DataFrame({"dose": pd.Categorical(np.tile([0.1, 0.2, 0.7], 50))})
    network = fit(X, X.dose.astype(float)).network_
    source = network.to_c(dtype=dtype) if dtype == "float32" else network.quantize(X).to_c()
    if subprocess.run(["gcc", "-mfpmath=387", "-E", "-xc", "/dev/null"], check=False).returncode:
        pytest.skip("needs x86")
    library = library_of(source, tmp_path, "-std=c99", "-mfpmath=387")
    np.testing.assert_allclose(
        run_c(library, "netsieve", network, X, dtype)[1][:, 0], X.dose.astype(float), atol=0.01
    )


@needs("avr-gcc")
@pytest.mark.parametrize("activation", ["gelu", "softplus"])
def test_texts_stay_in_an_avrs_flash_and_every_activation_links(activation, tmp_path):
    X = pd.DataFrame({"town": np.tile([f"a town called {i}" for i in range(30)], 3)})
    model = ns.MLPRegressor(2, activation, max_iter=2).fit(X, np.arange(90) % 30)
    main = """int main(void) {
        volatile char letter = 0;
        char text[2] = {letter};
        float x = netsieve_code(0, text), y;
        return netsieve_predict(&x, &y);
    }"""
    (tmp_path / "main.c").write_text(model.network_.to_c(dtype="float32") + main)
    flags = ["-mmcu=atmega328p", "-std=gnu99", "-Os", "-ffunction-sections", "-fdata-sections"]
    command = ["avr-gcc", *flags, "-Wl,--gc-sections", "main.c", "-lm", "-o", "main.elf"]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert (
        subprocess.check_output(["avr-size", "main.elf"], cwd=tmp_path).split()[7:9] == [b"0"] * 2
    )
