import json
import os
import random
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import netsieve as ns
from netsieve._base.files import write_atomically
from sample_networks import EVERY, numbers_of, rows_for

FIXTURES = Path(__file__).parent / "fixtures"
SAVED = ["table", "classifier", "rbf"]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.json"


@pytest.mark.parametrize("name", EVERY)
def test_a_loaded_network_is_the_saved_one_bit_for_bit(name, path):
    network, X = EVERY[name], rows_for(EVERY[name])
    network.save(path)
    loaded = ns.load(str(path))
    assert type(loaded) is type(network)
    assert loaded._model.encoding == network._model.encoding
    assert loaded.output_names == network.output_names
    assert numbers_of(loaded, X).tobytes() == numbers_of(network, X).tobytes()
    np.testing.assert_equal(loaded._model.posterior, network._model.posterior)


def test_extreme_floats_are_exact(path):
    weights = np.array([[5e-324, -0.0, 0.1 + 0.2, 1e140, np.nextafter(1, 2)]])
    ns.Network([weights], [np.zeros(5)]).save(path)
    assert ns.load(path).weights[0].tobytes() == weights.tobytes()


@pytest.mark.parametrize(
    "classes",
    [
        np.array(["1", "é\ud800"]),
        np.array(["a", 1], object),
        np.array([False, True]),
        np.array([0.1, 2], np.float32),
        np.array([0, 2**64 - 1], np.uint64),
    ],
)
def test_labels_keep_their_type(classes, path):
    ns.Network([[[1.0]]], [[0.0]], classes=classes).save(path)
    np.testing.assert_array_equal(ns.load(path).classes, classes, strict=True)


def test_labels_that_json_cannot_hold_are_refused(path):
    dates = np.array([0, 1], "datetime64[ns]")
    with pytest.raises(ValueError, match="cannot save"):
        ns.Network([[[1.0]]], [[0.0]], classes=dates).save(path)
    assert not path.exists()


@pytest.mark.parametrize("name", SAVED)
def test_version_1_files_still_predict_the_same(name):
    network = ns.load(FIXTURES / f"{name}-v1.json")
    expected = json.loads((FIXTURES / "predictions-v1.json").read_text())[name]
    actual = numbers_of(network, pd.DataFrame(expected["rows"]))
    np.testing.assert_allclose(actual, expected["outputs"], rtol=1e-12, atol=1e-14)


def test_a_newer_file_asks_for_an_upgrade(path):
    path.write_text('{"format": "netsieve", "version": 4}')
    with pytest.raises(ValueError, match=r"version 4.*upgrade"):
        ns.load(path)


@pytest.mark.parametrize("content", [b"", b"[]", b"{}", b"\x80\x04K\x01.", b"[" * 100_000])
def test_other_files_are_refused(content, path):
    path.write_bytes(content)
    with pytest.raises(ValueError, match="not a netsieve"):
        ns.load(path)


@pytest.mark.parametrize("name", SAVED)
def test_damaged_bytes_never_load_as_another_network(name, path):
    original, chance = (FIXTURES / f"{name}-v1.json").read_bytes(), random.Random(0)
    errors = []
    for _ in range(300):
        at = chance.randrange(len(original) - 2)
        byte = bytes([chance.choice([chance.randrange(256), *b"0123456789"])])
        path.write_bytes(original[:at] + chance.choice([b"", byte + original[at + 1 :]]))
        try:
            ns.load(path)
        except ValueError as error:
            errors.append(str(error))
        else:
            assert json.loads(path.read_bytes()) == json.loads(original)
    assert len(errors) > 250
    assert all("model.json" in error for error in errors)


@pytest.mark.parametrize("name", SAVED)
def test_without_a_checksum_any_edit_is_refused_or_gives_a_whole_network(name, path):
    text, chance = (FIXTURES / f"{name}-v1.json").read_text(), random.Random(1)
    odd = [None, True, 0, -1, 10**400, np.nan, np.inf, "", "1", [], {}, [[]], [None], [1, 2, 3]]
    errors = []
    for _ in range(400):
        parent = document = json.loads(text) | {"checksum": "none"}
        while True:
            key = chance.choice(list(parent) if isinstance(parent, dict) else range(len(parent)))
            if not (parent[key] and isinstance(parent[key], list | dict)) or chance.random() < 0.2:
                break
            parent = parent[key]
        parent[key] = chance.choice(odd)
        if chance.random() < 0.2:
            del parent[key]
        path.write_text(json.dumps(document))
        try:
            network = ns.load(path)
        except ValueError as error:
            errors.append(str(error))
        else:
            network.save(path)
            assert ns.load(path)._model.encoding == network._model.encoding
    assert 300 < len(errors) < 400
    assert all("model.json" in error for error in errors)


def test_a_failed_write_leaves_the_old_file_and_nothing_else(path, monkeypatch):
    def fail(_):
        raise OSError("disk full")

    path.write_text("old")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(OSError, match="disk full"):
        EVERY["table"].save(path)
    assert [file.read_text() for file in path.parent.iterdir()] == ["old"]


def test_a_write_keeps_links_and_permissions(path):
    path.touch(0o600)
    link = path.with_name("latest.json")
    link.symlink_to(path)
    write_atomically(link, b"new")
    assert link.is_symlink()
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (b"new", 0o600)


def test_a_missing_folder_is_reported_by_the_users_path(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"model\.json"):
        write_atomically(tmp_path / "absent" / "model.json", b"")
