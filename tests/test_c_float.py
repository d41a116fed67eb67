from dataclasses import replace

import numpy as np
import pytest

from netsieve._data.columns import NumericColumn
from netsieve._data.encoding import Encoding
from netsieve._data.targets import Values
from sample_networks import dense, numbers_of, rows_for
from test_export import compiled, run_c


@pytest.mark.parametrize("transform", [None, "log", "log1p"])
def test_c_clips_inputs_and_undoes_the_transform(transform, tmp_path):
    column = NumericColumn("a", 5.0, 2.0, 9.0, True, (4.0, 6.0))
    encoding = Encoding((column, replace(column, name="b", fill=None, flags_gaps=False)), True)
    network = dense(encoding, Values(np.ones(2), np.full(2, 0.3), None, transform))
    X = rows_for(network)
    codes, outputs = run_c(compiled(network, tmp_path), network, X)
    np.testing.assert_allclose(outputs, numbers_of(network, X), 1e-12, 1e-12)
    assert not any(codes)
