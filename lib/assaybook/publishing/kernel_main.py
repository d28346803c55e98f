"""What a `Kernel`'s process runs: `python -m assaybook.publishing.kernel_main PARENT CONNECTION_FILE OPTIONS...`."""

import sys
from pathlib import Path

from assaybook.base.lifetime import end_with

if __name__ == "__main__":
    _, parent, connection, *options = sys.argv
    end_with(int(parent), str(Path(connection).parent))

    from ipykernel.kernelapp import IPKernelApp

    # IPython's own watch on the parent would end the process first, and leave the folder behind.
    IPKernelApp.launch_instance(["-f", connection, "--IPKernelApp.parent_handle=0", *options])
