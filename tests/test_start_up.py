"""Using a saved network loads none of the slow packages that only fitting needs."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import netsieve as ns

COMMAND = "from netsieve.__main__ import main; assert main({!r}) == 0"
USES = {
    "library": "import netsieve, numpy; netsieve.load('m.json').predict(numpy.ones((9, 1)))",
    "help": COMMAND.format(["--help"]),
    "export": COMMAND.format(["export", "m.json", "--out", "m.c"]),
    "predict": COMMAND.format(["predict", "m.json", "rows.csv"]),
}


@pytest.mark.parametrize("use", USES)
def test_slow_packages_stay_unloaded(use, tmp_path):
    ns.Network([[[2.0]]], [[1.0]], input_names=["a"]).save(tmp_path / "m.json")
    (tmp_path / "rows.csv").write_text("a\n1\n2\n")
    code = f"{USES[use]}; import sys; print(*sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert not {"sklearn", "scipy", "torch", "matplotlib"} & set(done.stdout.split())


def test_type_checkers_and_completion_see_every_public_name():
    tree = ast.parse(Path(ns.__file__).read_text())
    imports = [node for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)]
    assert set(ns.__all__) <= {alias.name for node in imports for alias in node.names}
    assert set(ns.__all__) <= set(dir(ns))
    assert all(hasattr(ns, name) for name in ns.__all__)
