import os
import tempfile
from collections import Counter
from importlib.util import find_spec

import pytest
from hypothesis import HealthCheck, settings

from eftsym.core import budget

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=50, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# The tests must neither read nor fill the user's own cache of compiled kernels.
_cache = tempfile.TemporaryDirectory(prefix="eftsym-tests-")
os.environ.setdefault("EFTSYM_CACHE", _cache.name)


@pytest.fixture(autouse=True)
def within_budget():
    """One test's time limit must not keep the later ones from using the cache."""
    budget.ran_out.clear()


def pytest_terminal_summary(terminalreporter):
    """A run that passes says what it left out, and how to run that."""
    reasons = Counter(each.longrepr[2].removeprefix("Skipped: ") for each in terminalreporter.stats.get("skipped", ()))
    if not reasons:
        return
    terminalreporter.section("not run")
    for reason, count in reasons.most_common():
        terminalreporter.line(f"{count:4}  {reason}")
    if not find_spec("torch"):
        terminalreporter.line("PyTorch is not installed. To install it and run its tests: scripts/test --torch")
