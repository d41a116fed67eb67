"""Programs, saved models and pickles from each release still work."""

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


def assert_same(actual, expected):
    assert actual.keys() == expected.keys()
    for key, values in expected.items():
        if key != "stand_ins" and np.asarray(values).dtype.kind == "f":
            np.testing.assert_allclose(actual[key], values, rtol=1e-9, atol=1e-12, err_msg=key)
        else:
            assert actual[key] == values, key


def private_paths(data):
    texts = [text for _, text, _ in pickletools.genops(data) if isinstance(text, str)]
    return [text for text in texts if text.startswith("netsieve") and "._" in text]


@pytest.mark.parametrize("path", SAVED, ids=lambda path: path.name)
def test_what_a_release_saved_opens_whole_and_can_be_saved_again(path, tmp_path):
    thing, expected = opened(path), PROMISES[path.parent]["answers"][path.name]
    assert_same(release.answers(thing), expected)
    repr(thing)
    again = pickle.dumps(thing)
    assert private_paths(again) == []
    assert_same(release.answers(pickle.loads(again)), expected)
    if isinstance(thing, ns.Network):
        thing.save(tmp_path / "again.json")
        assert_same(release.answers(ns.load(tmp_path / "again.json")), expected)


def test_old_pickles_open_in_a_process_that_has_imported_nothing():
    paths = [str(p) for p in SAVED if p.suffix == ".pickle" and "torch" not in p.name]
    code = "import pickle, sys\nfor path in sys.argv[1:]: pickle.load(open(path, 'rb'))"
    subprocess.run([sys.executable, "-c", code, *paths], check=True)


def test_new_pickles_name_no_private_path_and_estimators_keep_their_attributes():
    objects = release.fitted_objects()
    for name, thing in objects.items():
        data = pickle.dumps(thing)
        assert private_paths(data) == [], name
        assert_same(release.answers(pickle.loads(data)), release.answers(thing))
    for promises in PROMISES.values():
        for name, attributes in promises["attributes"].items():
            assert [key for key in attributes if not hasattr(objects[name], key)] == []


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_an_old_estimator_fits_again(folder):
    X, y = release.table()
    for name in ("mlp", "rbf", "saocif", "unfitted"):
        assert opened(folder / f"{name}.pickle").fit(X, y).predict(X).shape == y.shape


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_released_names_keep_their_parameters_positions_and_defaults(folder):
    today, promised = release.public_names(), PROMISES[folder]["names"]
    for name, old in promised.items():
        # What scikit-learn adds to an estimator is its own to change.
        if name not in today or old is None:
            assert name in today or name.endswith("_request"), name
            continue
        new = today[name]
        positional = [p for p in old if p[1] == "POSITIONAL_OR_KEYWORD"]
        assert new[: len(positional)] == positional, name
        assert [p for p in old if p not in new] == [], name
        assert all(p[2] is not None or p[1].startswith("VAR") for p in new if p not in old), name


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_released_flags_stay(folder):
    today = release.flags()
    for command, flags in PROMISES[folder]["flags"].items():
        assert set(flags) <= set(today[command]), command
