import os
from pathlib import Path

from hypothesis import HealthCheck, settings

# Tests run the kernels with bounds checks, cached apart from the fast ones. Child processes inherit both.
os.environ["NUMBA_BOUNDSCHECK"] = "1"
os.environ["NUMBA_CACHE_DIR"] = str(Path(__file__).parent.parent / ".cache" / "checked-kernels")

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=60, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
