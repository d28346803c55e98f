"""Ending a process when the one that started it has gone, even by a signal that leaves no time to tidy up."""

import os
import shutil
import threading
import time
from contextlib import suppress

POLL_SECONDS = 0.3


def end_with(parent: int, scratch: str | None = None) -> None:
    """Watch the process `parent`. When it ends, remove the folder `scratch` and end this one."""
    import psutil

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(parent)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(POLL_SECONDS)
        if scratch:
            shutil.rmtree(scratch, ignore_errors=True)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
