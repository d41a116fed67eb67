"""netsieve inside another application: threads, processes, signals and memory."""

import os
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest

import netsieve as ns
from netsieve._base.runtime import runtime_for

X, Y = ns.datasets.friedman(1500, random_state=0)
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")

PRELUDE = """
import os, sys, threading
import numpy as np
import netsieve as ns
X, y = ns.datasets.friedman(1500, random_state=0)
def status(field):
    with open("/proc/self/status") as lines:
        return next(int(line.split()[1]) for line in lines if line.startswith(field))
"""


def run(program, prelude=PRELUDE, **environment):
    """The output of a program in a new interpreter. The time limit only ends a hang."""
    done = subprocess.run(
        [sys.executable, "-c", prelude + textwrap.dedent(program)],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def mlp(n_jobs, **options):
    return ns.MLPRegressor(max_iter=10, random_state=0, n_jobs=n_jobs, **options).fit(X, Y)


WORK = {
    "adam": lambda n: mlp(n, hidden_layer_sizes=(256, 64), batch_size=750).predict(X),
    "lbfgs": lambda n: mlp(n, solver="lbfgs").predict(X),
    "relevance": lambda n: ns.input_relevance(mlp(1), X, Y, n_jobs=n).scores,
    "elimination": lambda n: ns.backward_elimination(mlp(1), X, Y, n_jobs=n).network(3).weights[-1],
    "pruning": lambda n: ns.prune_units(mlp(1), X, Y, n_jobs=n).predict(X),
    "shrink": lambda n: ns.shrink(X, Y > 15, random_state=0, n_jobs=n).predict_proba(X),
    "rbf": lambda n: ns.RBFRegressor(8, random_state=0, n_jobs=n).fit(X[:600], Y[:600]).predict(X),
}


@pytest.mark.parametrize("work", WORK)
def test_results_are_bit_identical_for_any_n_jobs_and_from_threads_at_once(work):
    alone = WORK[work](1)
    with ThreadPoolExecutor(3) as threads:
        for found in threads.map(WORK[work], [2, 2, 5]):
            assert found.tobytes() == alone.tobytes()


def test_joblib_workers_share_the_cores_out():
    cores = joblib.cpu_count()

    # A local function is sent by value, so the workers need not import this file.
    def fit():
        model = ns.MLPRegressor(max_iter=10, random_state=0).fit(X, Y)
        return runtime_for(None).threads, model.predict(X)

    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("OMP_NUM_THREADS", raising=False)
        outcomes = joblib.Parallel(n_jobs=2)(joblib.delayed(fit)() for _ in range(2))
    for threads, predicted in outcomes:
        assert threads == max(cores // 2, 1)
        np.testing.assert_array_equal(predicted, mlp(1).predict(X))


@on_linux
def test_a_forked_child_fits_the_same_network():
    program = """
    fit = lambda: ns.shrink(X, y, random_state=0, n_jobs=2).predict(X)
    before = fit()
    sys.stderr = open(os.devnull, "w")  # Python 3.12 warns of any fork beside threads
    if os.fork() == 0:
        os._exit(7 if np.array_equal(fit(), before) else 1)
    print(os.waitstatus_to_exitcode(os.wait()[1]), np.array_equal(fit(), before))
    """
    assert run(program) == "7 True\n"


@on_linux
def test_another_thread_runs_during_long_calls_and_ctrl_c_ends_them():
    """Each call would take minutes or more. The signal comes from a Python thread, once it has
    seen our workers use the processor, so it is sent only if the GIL is free."""
    program = """
    import pickle, signal, time
    from pathlib import Path

    def worker_ticks():
        tasks = [path.read_text() for path in Path("/proc/self/task").glob("*/stat")]
        return sum(int(t.rpartition(")")[2].split()[11]) for t in tasks if "(netsieve-" in t)

    def interrupt(start):
        while worker_ticks() < start + 20:
            time.sleep(0.01)
        os.kill(os.getpid(), signal.SIGINT)

    signal.signal(signal.SIGINT, signal.default_int_handler)
    rng = np.random.default_rng(0)
    A = rng.normal(size=(3000, 600))
    wide = ns.Network(
        [rng.normal(size=(600, 600)) / 25, rng.normal(size=(600, 1))], [np.zeros(600), [0]]
    )
    b = wide.predict(A)
    fitted = ns.MLPRegressor(max_iter=2).fit(X, y)
    endless = dict(max_iter=10**7, n_iter_no_change=10**7, early_stopping=False, tol=0)
    fitted.set_params(**endless)
    rbf = ns.RBFRegressor(40, strategy=ns.Swap(effort=10**6), gamma=0.1)
    untouched = pickle.dumps((fitted, rbf))
    calls = [
        lambda: fitted.fit(A, b),
        lambda: ns.MLPRegressor(600, solver="lbfgs", **endless).fit(A, b),
        lambda: rbf.fit(X, y),
        lambda: ns.select_columns(A, b, 200, strategy=ns.Swap(effort=10**6)),
        lambda: ns.input_relevance(wide, A, b),
        lambda: ns.backward_elimination(wide, A, b),
        lambda: ns.shrink(X, y, model=fitted.__sklearn_clone__()),
    ]
    for call in calls:
        threading.Thread(target=interrupt, args=(worker_ticks(),), daemon=True).start()
        try:
            call()
        except KeyboardInterrupt:
            time.sleep(0.05)
            ticks = worker_ticks()
            time.sleep(0.1)
            print("idle" if worker_ticks() <= ticks + 1 else "busy")
    print(pickle.dumps((fitted, rbf)) == untouched)
    """
    assert run(program).split() == ["idle"] * 7 + ["True"]


@on_linux
def test_importing_starts_no_thread_prints_nothing_and_loads_nothing_optional():
    program = """
    import os, sys
    import joblib, numpy, sklearn.base, sklearn.feature_selection, sklearn.model_selection
    modules, threads = set(sys.modules), os.listdir("/proc/self/task")
    import netsieve
    optional = {"click", "duckdb", "jinja2", "matplotlib", "onnx", "pandas", "polars", "torch"}
    print(optional & (set(sys.modules) - modules), os.listdir("/proc/self/task") == threads)
    """
    assert run(program, prelude="") == "set() True\n"


def test_the_main_job_needs_no_optional_package():
    program = """
    import sys
    class Absent:
        def find_spec(self, name, *_):
            if name in "click duckdb jinja2 matplotlib onnx pandas polars pyarrow torch".split():
                raise ModuleNotFoundError(name, name=name)
    sys.meta_path.insert(0, Absent())
    import netsieve as ns
    print(len(ns.shrink(*ns.datasets.friedman(1000, random_state=0), random_state=0).inputs))
    """
    assert run(program, prelude="") == "4\n"


@on_linux
def test_a_thousand_fits_leak_neither_memory_nor_threads():
    program = """
    def fit(times):
        for seed in range(times):
            model = ns.MLPRegressor(max_iter=1, refit=False, n_jobs=1 + seed % 2).fit(X, y)
            if seed % 20 == 0:
                ns.input_relevance(model, X, y)
                ns.select_columns(X, y, 4)
        return status("VmRSS"), status("Threads")
    (before, threads), (after, threads_after) = fit(200), fit(1000)
    print(after - before, threads_after - threads)
    """
    kilobytes, threads = map(int, run(program).split())
    # One leaked copy of the weights in each fit would be 22 MB, and one of X 120 MB.
    assert kilobytes < 8000
    assert threads == 0


@on_linux
def test_under_a_memory_cap_a_large_request_says_what_to_lower():
    program = """
    import resource
    ns.MLPRegressor(max_iter=1).fit(X, y)
    rng = np.random.default_rng(0)
    units = 30_000
    wide = ns.Network([rng.normal(size=(10, units)), np.ones((units, 1))], [np.zeros(units), [0]])
    own = wide.predict(X)
    medium = ns.MLPRegressor((90, 90), max_iter=3).fit(X, y)
    many = rng.normal(size=(40, 40_000))
    cap = 1024 * (status("VmSize") + 500_000)
    resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
    calls = [
        lambda: ns.MLPRegressor((4000, 4000), solver="lbfgs").fit(X, y),
        lambda: ns.MLPRegressor((4000, 4000)).fit(X, y),
        lambda: ns.MLPRegressor(10**8).fit(X, y),
        lambda: ns.input_relevance(wide, X, own),
        lambda: ns.prune_units(wide, X, own),
        lambda: ns.input_relevance(medium, X, y, method="obs"),
        lambda: ns.shrink(many, many[:, 0], model=ns.MLPRegressor(2, max_iter=1)),
    ]
    import warnings
    warnings.simplefilter("ignore")
    for call in calls:
        try:
            call()
        except (MemoryError, ValueError) as error:
            print(error)
    print(ns.MLPRegressor(max_iter=5).fit(X, y).score(X, y) > 0.5)
    """
    *messages, still_works = run(program).splitlines()
    assert len(messages) == 7
    for message in messages:
        assert any(word in message for word in ("lower", "fewer", "narrower", "method")), message
    assert still_works == "True"


@on_linux
def test_memory_that_many_threads_would_take_is_blamed_on_them():
    program = """
    import resource
    rng = np.random.default_rng(0)
    wide = ns.Network([rng.normal(size=(10, 300)), np.ones((300, 1))], [np.zeros(300), [0]])
    own = wide.predict(X)
    cap = 1024 * (status("VmSize") + 1_800_000)
    resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
    try:
        ns.input_relevance(wide, X, own, n_jobs=256)
    except (MemoryError, ValueError) as error:
        print(error)
    print(len(ns.input_relevance(wide, X, own, n_jobs=1).scores))
    """
    message, count = run(program).splitlines()
    assert "256 threads" in message
    assert "lower n_jobs" in message
    assert count == "10"


def test_every_instruction_set_gives_the_same_answers():
    program = """
    rng = np.random.default_rng(0)
    shapes = [(10, 37), (37, 9), (9, 1)]
    weights = [rng.normal(size=shape) / 2 for shape in shapes]
    network = ns.Network(weights, [rng.normal(size=shape[1]) for shape in shapes])
    own = network.predict(X)
    trained = ns.MLPRegressor(9, "tanh", solver="lbfgs", max_iter=5, random_state=0).fit(X, y)
    print(
        ns._core.instruction_set(),
        *own[:50],
        *ns.input_relevance(network, X, own).scores,
        *trained.predict(X[:50]),
        *ns.RBFRegressor(9, gamma=0.05, refine=False, random_state=0).fit(X, y).predict(X[:50]),
    )
    """
    found = {}
    for wanted in ("portable", "avx2", "avx512"):
        name, *values = run(program, NETSIEVE_SIMD=wanted).split()
        found[name] = np.array(values, float)
    if len(found) == 1:
        pytest.skip("this processor has only the portable kernels")
    for values in found.values():
        np.testing.assert_allclose(values, found["portable"], rtol=1e-7, atol=1e-8)
