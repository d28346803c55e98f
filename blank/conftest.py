"""Under pytest, each page runs from an empty cache, and `page.close()` checks its numbers against the stored ones."""

import os
import tempfile
from pathlib import Path


def pytest_configure(config):
    cache = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
    config.add_cleanup(cache.cleanup)
    os.environ["ASSAYBOOK_CACHE"] = cache.name
    os.environ["ASSAYBOOK_CHECK"] = "1"
    os.environ["ASSAYBOOK_PROJECT"] = str(Path(__file__).resolve().parent)
    os.environ["TQDM_DISABLE"] = "1"  # no progress bar is stored
