import os
import signal
from pathlib import Path

import pytest
from hypothesis import settings

# A shell starts background jobs with SIGINT ignored, which would hang the tests of Ctrl-C.
signal.signal(signal.SIGINT, signal.default_int_handler)
os.environ.setdefault("MPLBACKEND", "Agg")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The directory of real books and logs, which the project does not ship."""
    directory = os.environ.get("ADJPOSSIBLE_DATA")
    if not directory:
        pytest.skip(
            "set ADJPOSSIBLE_DATA to a directory of real books and logs (docs/architecture.md)"
        )
    return Path(directory).resolve()
