"""Where torch has no build, the tests that reach for it are skipped."""

from importlib.util import find_spec

import pytest

HAS_TORCH = find_spec("torch") is not None


def skip_for_torch(report, place):
    if report.failed and not HAS_TORCH and "No module named 'torch'" in str(report.longrepr):
        report.outcome, report.longrepr = "skipped", (str(place), 0, "needs torch")
    return report


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return skip_for_torch((yield), collector.path)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    return skip_for_torch((yield), item.path)
