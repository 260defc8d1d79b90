import os
import tempfile

from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=50, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# The tests must neither read nor fill the user's own cache of compiled kernels.
_cache = tempfile.TemporaryDirectory(prefix="eftsym-tests-")
os.environ.setdefault("EFTSYM_CACHE", _cache.name)
