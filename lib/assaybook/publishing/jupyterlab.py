"""`assaybook lab`: JupyterLab on the user's own copy of a notebook, or on a class's folder."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from assaybook.base.errors import InputError
from assaybook.base.files import write_text
from assaybook.lab import project
from assaybook.publishing.folders import require_folder

# JupyterLab would otherwise ask the network for news, updates and extensions.
OFFLINE = [
    "--LabApp.news_url=None",
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    "--LabApp.extension_manager=readonly",
]


def locate(target: str, copies: Path) -> tuple[Path, Path]:
    """The folder that JupyterLab shows, and the file or folder to open in it.

    A notebook's name stands for its copy in `copies`. Every page that has none there gets one, so that links
    between pages work, and a copy that exists is left as it is.
    """
    path = Path(target)
    if target not in project.notebooks() and (path.is_dir() or (path.suffix == ".ipynb" and path.exists())):
        path = path.resolve()
        if path.is_relative_to(project.PACKAGED):
            raise InputError(f"{target} is part of the installed package; give a name, such as kernels/audit")
        return (path if path.is_dir() else path.parent), path
    if path.suffix == ".ipynb":
        raise InputError(f"there is no file {target}")
    project.notebook(target)
    require_folder(copies)

    from assaybook.publishing.editions import Source, edition

    names = project.notebooks()
    for name in names:
        if not (copy := copies / f"{name}.ipynb").exists():
            write_text(copy, edition(Source.of(name), "reader", names))
    return copies.resolve(), copies.resolve() / f"{target}.ipynb"


def launch(root: Path, opened: Path, options: Sequence[str]) -> None:
    """Serve until the user stops JupyterLab. `options` are its own."""
    from jupyterlab.labapp import LabApp

    os.environ["ASSAYBOOK_PROJECT"] = str(project.root().resolve())
    # The kernel called python3 must be this environment's, whatever others the user has registered.
    own = str(Path(sys.prefix, "share/jupyter"))
    os.environ["JUPYTER_PATH"] = os.pathsep.join(filter(None, [own, os.environ.get("JUPYTER_PATH")]))
    address = "/lab" if opened == root else f"/lab/tree/{quote(opened.relative_to(root).as_posix())}"
    server = LabApp.initialize_server(
        [f"--ServerApp.root_dir={root}", f"--LabApp.default_url={address}", *OFFLINE, *options]
    )
    server.web_app.settings["page_config_hook"] = _without_announcements
    server.start()


def _without_announcements(handler: object, config: dict[str, Any]) -> dict[str, Any]:
    """Spare a class the box that asks whether to fetch Jupyter's news."""
    disabled = [*config.get("disabledExtensions", []), "@jupyterlab/apputils-extension:announcements"]
    return config | {"disabledExtensions": disabled}
