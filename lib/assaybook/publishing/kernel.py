"""The kernel of a command: this Python, with none of the user's Jupyter, IPython or matplotlib settings."""

import os
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from jupyter_client.kernelspec import KernelSpec
from jupyter_client.manager import AsyncKernelManager

OPTIONS = [
    "--IPKernelApp.log_level=CRITICAL",
    "--HistoryManager.enabled=False",
    "--IPKernelApp.exec_PYTHONSTARTUP=False",
]


class Kernel(AsyncKernelManager):
    """It keeps its files in `scratch`, has `settings` in its environment, and never outlives the command."""

    def __init__(self, scratch: Path, settings: Mapping[str, str]) -> None:
        super().__init__(connection_file=str(scratch / "kernel.json"))
        (scratch / "matplotlibrc").touch()
        self.is_killed = False
        self.clients: list[Any] = []
        self.environment = {
            **os.environ,
            "IPYTHONDIR": str(scratch),
            "MATPLOTLIBRC": str(scratch),
            "MPLBACKEND": "module://matplotlib_inline.backend_inline",
            "PYTHONSAFEPATH": "1",  # a user's `random.py` must not shadow a module
            **settings,
        }
        self.command = [
            sys.executable,
            "-m",
            __name__ + "_main",
            str(os.getpid()),
            "{connection_file}",
            *OPTIONS,
        ]

    @property
    def kernel_spec(self) -> KernelSpec:
        return KernelSpec(
            argv=self.command,
            language="python",
            metadata={"kernel_provisioner": {"provisioner_name": "local-provisioner"}},
        )

    async def start_kernel(self, **options: Any) -> None:  # type: ignore[override]
        # What the notebook prints comes through its cells. All that is left is the noise of processes that are ending.
        await super().start_kernel(**options | {"env": self.environment, "stderr": subprocess.DEVNULL})
        if self.is_killed:
            self.kill()

    def client(self, **options: Any) -> Any:
        self.clients.append(super().client(**options))
        return self.clients[-1]

    def kill(self) -> None:
        """End the process at once. Its workers follow by themselves."""
        self.is_killed = True
        if process := getattr(self.provisioner, "process", None):
            process.kill()
            process.wait()

    def close(self) -> None:
        """Release the sockets and threads, once nothing uses the kernel."""
        for client in self.clients:
            client.stop_channels()
        self.context.destroy(linger=0)
