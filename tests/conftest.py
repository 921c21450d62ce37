import os
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]

# Tests run side by side, and these models are too small to gain from threads.
os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.fixture(scope="session", autouse=True)
def model_cache(tmp_path_factory):
    """One model cache for all workers of a test run, apart from the user's own."""
    folder = tmp_path_factory.getbasetemp()
    shared = folder.parent if "PYTEST_XDIST_WORKER" in os.environ else folder
    os.environ.setdefault("FEEDERFLEET_CACHE", str(shared / "model-cache"))


@pytest.fixture(scope="session")
def real_data():
    """The folder of public data sets, which are not part of the project."""
    folder = Path(os.environ.get("FEEDERFLEET_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("the public data sets are absent: set FEEDERFLEET_DATA")
    return folder
