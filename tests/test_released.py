"""Saved models and pickles from each release open, and answer as they did."""

import json
import pickle
import pickletools
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import netsieve as ns
import release

FOLDERS = sorted((Path(__file__).parent / "fixtures" / "released").iterdir())
PROMISES = {folder: json.loads((folder / "promises.json").read_text()) for folder in FOLDERS}
SAVED = [folder / name for folder in FOLDERS for name in PROMISES[folder]["answers"]]

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def opened(path):
    return ns.load(path) if path.suffix == ".json" else pickle.loads(path.read_bytes())


def assert_same(thing, expected):
    actual = release.answers(thing, expected)
    for key, values in expected.items():
        if key != "stand_ins" and np.asarray(values).dtype.kind == "f":
            np.testing.assert_allclose(actual[key], values, rtol=1e-9, atol=1e-12, err_msg=key)
        else:
            assert actual[key] == values, key


def private_paths(data):
    texts = [text for _, text, _ in pickletools.genops(data) if isinstance(text, str)]
    return [text for text in texts if text.startswith("netsieve") and "._" in text]


@pytest.mark.parametrize("path", SAVED, ids=lambda path: f"{path.parent.name}-{path.name}")
def test_what_a_release_saved_opens_whole_and_can_be_saved_again(path, tmp_path):
    thing, expected = opened(path), PROMISES[path.parent]["answers"][path.name]
    assert_same(thing, expected)
    repr(thing)
    again = pickle.dumps(thing)
    assert private_paths(again) == []
    assert_same(pickle.loads(again), expected)
    if isinstance(thing, ns.Network | ns.QuantizedNetwork):
        thing.save(tmp_path / "again.json")
        assert_same(ns.load(tmp_path / "again.json"), expected)


def test_old_pickles_open_in_a_process_that_has_imported_nothing():
    paths = [str(p) for p in SAVED if p.suffix == ".pickle" and b"torch" not in p.read_bytes()]
    code = "import pickle, sys\nfor path in sys.argv[1:]: pickle.load(open(path, 'rb'))"
    subprocess.run([sys.executable, "-c", code, *paths], check=True)


def test_new_pickles_name_no_private_path():
    for name, thing in release.fitted_objects().items():
        data = pickle.dumps(thing)
        assert private_paths(data) == [], name
        assert_same(pickle.loads(data), release.answers(thing))


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_an_old_estimator_fits_again(folder):
    X, y = release.table()
    for name in ("mlp", "rbf", "saocif", "unfitted"):
        assert opened(folder / f"{name}.pickle").fit(X, y).predict(X).shape == y.shape


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_the_command_reads_a_file_as_it_did_when_it_saved_the_model(folder, tmp_path):
    release.write_files(tmp_path)
    for name, expected in PROMISES[folder]["commands"].items():
        predicted = release.predicted_by_the_command(folder / f"{name}.json", tmp_path / name)
        np.testing.assert_allclose(predicted, expected, rtol=1e-9, err_msg=name)
