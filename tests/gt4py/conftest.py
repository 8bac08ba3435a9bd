import os
import tempfile

# Before GT4Py reads it, and for the processes that it starts.
folder = tempfile.TemporaryDirectory()
os.environ["GT_CACHE_ROOT"] = folder.name


def pytest_configure(config):
    config.addinivalue_line("filterwarnings", "ignore::UserWarning:(dace|gt4py)")
