"""The papers' problems, and the loaders on files written here."""

import gzip
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.transform import Rotation
from sklearn.utils import Bunch

from netsieve import datasets

NAMES = "CRIM,ZN,INDUS,CHAS,NOX,RM,AGE,DIS,RAD,TAX,PTRATIO,B,LSTAT,MEDV"
TABLE = np.random.default_rng(0).integers(1, 99, (5, 14)) / 4
HOUSING = pd.DataFrame(TABLE, columns=NAMES.split(","))


@pytest.fixture(autouse=True)
def fetch_openml(monkeypatch):
    monkeypatch.setattr(
        "sklearn.datasets.fetch_openml", mock := Mock(side_effect=OSError("offline"))
    )
    return mock


def assert_is_boston(X, y):
    expected = HOUSING.assign(NOXSQ=HOUSING["NOX"] ** 2)[list(datasets.BOSTON_INPUTS)]
    assert_array_equal(X, expected)
    assert_array_equal(y, HOUSING["MEDV"])


def test_rule_plus_exception_is_the_whole_truth_table():
    X, y = datasets.rule_plus_exception()
    assert np.unique(X, axis=0).shape == (64, 6)
    assert_array_equal(y, X[:, 0] * X[:, 1] + (1 - X[:, :4]).prod(1))


def test_friedman_has_its_duplicates_and_its_noise():
    X, y = datasets.friedman(5000, noise=2, random_state=0)
    same, clean = datasets.friedman(5000, noise=0, random_state=0)
    assert_array_equal(X, same)
    assert_array_equal(X[:, [3, 8]], X[:, [4, 9]])
    assert np.linalg.matrix_rank(X) == 8
    assert np.std(y - clean) == pytest.approx(2, rel=0.03)


@pytest.mark.parametrize("columns", [[], [0], [1, 2], [4], [3, 4], [0, 1], [1, 9], [0, 1, 2, 3]])
def test_friedmans_exact_performance_matches_the_means_of_fine_cells(columns):
    X, y = datasets.friedman(500_000, random_state=0)
    bins = 10 if len(columns) > 2 else 30
    cells = (X[:, columns] * bins).astype(int) @ bins ** np.arange(len(columns))
    means = pd.Series(y[::2]).groupby(cells[::2]).mean().reindex(cells[1::2]).to_numpy()
    found = 1 - np.mean((y[1::2] - means) ** 2) / y.var()
    tolerance = 0.02 if len(columns) == 4 else 0.008
    assert datasets.friedman_performance(columns) == pytest.approx(found, abs=tolerance)


def test_the_robot_arm_matches_a_chain_of_rotations():
    X, y = datasets.robot_arm(20, n_links=5, noise=0, random_state=0)
    lengths = 0.85 ** np.arange(5)
    for angles, distance in zip(X, y, strict=True):
        frame, tip = Rotation.identity(), np.zeros(3)
        for link, angle in enumerate(angles):
            frame *= Rotation.from_rotvec([0, -angle, 0] if link % 2 else [0, 0, angle])
            tip += frame.apply([lengths[link] / lengths.sum(), 0, 0])
        assert_allclose(distance, np.linalg.norm(tip - 0.1))


def test_boston_is_read_by_name_or_by_position(tmp_path):
    HOUSING.rename(columns=str.lower).iloc[:, ::-1].to_csv(tmp_path / "boston.csv.gz", quoting=1)
    np.savetxt(tmp_path / "housing.data", TABLE)
    assert_is_boston(*datasets.load_boston(tmp_path))
    assert_is_boston(*datasets.load_boston(str(tmp_path / "housing.data")))


@pytest.mark.parametrize("file", ["kin-8fm.csv", "kin-8fm.data", "kin-8fm/Dataset.data.gz"])
def test_delve_is_found_in_a_folder(tmp_path, file):
    (tmp_path / "kin-8fm").mkdir()
    style = {"delimiter": ",", "header": NAMES[:35], "comments": ""} if "csv" in file else {}
    np.savetxt(tmp_path / file, TABLE[:, :9], **style)
    assert_array_equal(np.column_stack(datasets.load_delve("kin-8fm", tmp_path)), TABLE[:, :9])


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        ("a.csv", b"", "no rows"),
        ("a.csv", b"a,b\n", "no rows"),
        ("a.csv", b"1,2\n3\n", "not a table"),
        ("a.csv", b"1,2\n3,?\n", "not a table"),
        ("a.csv", b"\xff\xfe1,2", "not a table"),
        ("a.csv", b"1,2\n3,nan\n", "missing values"),
        ("a.csv", b"1,2\n3,4\n", "has 2 columns|not Boston"),
        ("a.gz", b"1,2\n3,4\n", "not a table"),
        ("a.gz", gzip.compress(b"1,2\n3,4\n", mtime=0)[:-9], "not a table"),
    ],
)
def test_a_damaged_file_is_named(tmp_path, file, content, cause):
    (tmp_path / file).write_bytes(content)
    for load in (datasets.load_boston, lambda path: datasets.load_delve("kin-8nm", path)):
        with pytest.raises(ValueError, match=f"{file}.*({cause})"):
            load(tmp_path / file)


def test_a_missing_file_never_leads_to_a_download(tmp_path, fetch_openml):
    with pytest.raises(FileNotFoundError, match=r"boston\.csv"):
        datasets.load_boston(tmp_path)
    with pytest.raises(ValueError, match="OpenML has no copy of kin-8fm"):
        datasets.load_delve("kin-8fm")
    with pytest.raises(ValueError, match="name must be like"):
        datasets.load_delve("kin8nm", tmp_path)
    fetch_openml.assert_not_called()


def test_openmls_nominal_columns_give_their_values(fetch_openml):
    frame = HOUSING.astype({"RAD": str}).astype({"RAD": "category"})
    found = Bunch(frame=frame, feature_names=list(frame)[:-1], target_names=["MEDV"])
    fetch_openml.side_effect = [found, OSError("offline")]
    assert_is_boston(*datasets.load_boston())
    fetch_openml.assert_called_once_with(data_id=531, as_frame=True)
    with pytest.raises(OSError, match=r"kin-8nm.*offline.*pass path"):
        datasets.load_delve("kin-8nm")
