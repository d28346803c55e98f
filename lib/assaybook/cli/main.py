"""The commands and their options. Exit status 2 means bad input, and 1 any other failure."""

import re
import signal
import sys
from pathlib import Path
from typing import Annotated

import typer

from assaybook import __version__
from assaybook.base.errors import InputError
from assaybook.lab import project
from assaybook.publishing import PublishingError
from assaybook.publishing.parameters import Interface

# Each command loads only what it uses, so help and refusals come at once.
lazy from assaybook.base.files import content_hash
lazy from assaybook.lab.inputs import Input, registry
lazy from assaybook.publishing import comparison_tables, jupyterlab, site
lazy from assaybook.publishing.accept import accept_notebook, vouch_for
lazy from assaybook.publishing.class_folder import write_class
lazy from assaybook.publishing.copies import copy_book, start_blank_book
lazy from assaybook.publishing.run import run as run_once
lazy from assaybook.publishing.sweep import sweep as run_each

app = typer.Typer(
    help="Build the book, or re-run one of its pages with your own data and parameters.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Name = Annotated[str, typer.Argument(help="A notebook, such as kernels/audit.")]
Jobs = Annotated[int | None, typer.Option(min=1, help="Worker processes for grids. Default: one a core.")]
Scheduler = Annotated[
    str | None, typer.Option(help="A Dask scheduler's address, to run grids on its cluster.")
]
Fresh = Annotated[bool, typer.Option("--fresh", help="Compute every trial, ignoring records and the cache.")]


def _settings(**options: object) -> dict[str, str]:
    """Options reach a notebook's kernel as ASSAYBOOK_* variables."""
    return {f"ASSAYBOOK_{name.upper()}": str(value) for name, value in options.items() if value}


def _print_version(asked: bool) -> None:
    if asked:
        print(f"assaybook {__version__}")
        raise typer.Exit


@app.callback()
def _main_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


@app.command("list")
def list_notebooks(name: Annotated[str | None, typer.Argument(help="A notebook.")] = None) -> None:
    """List the notebooks, or one notebook's parameters and presets."""
    if name is None:
        known = project.notebooks()
        for each, path in known.items():
            print(f"{each:{max(map(len, known))}}  {Interface.of(path).title}")
        return
    interface = Interface.of(project.notebook(name))
    print(interface.title, end="\n\n")
    for parameter in interface.parameters.values():
        print(f"{parameter.name}: {parameter.type_name} = {parameter.default!r}\n    {parameter.meaning}")
    for preset, values in interface.presets.items():
        shown = [f"{key}={'(yours)' if value is ... else repr(value)}" for key, value in values.items()]
        print(f"\n--preset {preset}\n    {', '.join(shown) or 'the defaults'}")


@app.command()
def run(
    name: Name,
    out: Annotated[Path, typer.Option(help="A new folder, or that of an earlier run, which is replaced.")],
    parameter: Annotated[
        list[str] | None, typer.Option("--parameter", "-p", metavar="KEY=VALUE", help="Lists are A,B,C.")
    ] = None,
    preset: Annotated[str | None, typer.Option(help="classroom or paper; -p overrides it.")] = None,
    sweep: Annotated[str | None, typer.Option(metavar="KEY=A,B,C", help="Run once for each value.")] = None,
    fresh: Fresh = False,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Run one notebook, and leave its page, the executed notebook and results.json in a folder."""
    settings = _settings(fresh=fresh, jobs=jobs, scheduler=scheduler)
    if sweep is None:
        answer, compared = run_once(name, out, preset, parameter or [], settings)
        print(re.sub(r"\*\*(.+?)\*\*", r"\1", answer))
        if not compared.is_report:
            print("\n" + comparison_tables.text({"this run": compared}))
    else:
        print(run_each(name, out, preset, parameter or [], sweep, settings))
    print(f"\n{out / 'index.html'}")


@app.command()
def build(
    execute: Annotated[bool, typer.Option(help="Run changed notebooks, or use the stored outputs.")] = True,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Execute each notebook whose inputs changed, and build the book into _build/html."""
    print(site.build(run_notebooks=execute, settings=_settings(jobs=jobs, scheduler=scheduler)))


@app.command()
def init(
    folder: Annotated[Path, typer.Argument(help="A new or empty folder.")],
    blank: Annotated[
        bool, typer.Option("--blank", help="Start a book for another paper: one page and one claim.")
    ] = False,
) -> None:
    """Copy the book's sources out of the installed package, to edit or teach from; or start a blank book."""
    if blank:
        start_blank_book(folder)
        print(f"Started a book in {folder}. Read its README.md, and run `assaybook build` there.")
    else:
        copy_book(folder)
        print(f"Copied the book to {folder}. Run `assaybook build` there.")


@app.command()
def lab(
    target: Annotated[str, typer.Argument(help="A notebook's name, an .ipynb file, or a folder.")],
    options: Annotated[list[str] | None, typer.Argument(help="JupyterLab's own options, after --.")] = None,
    copies: Annotated[Path, typer.Option(help="The folder of your copies of the book's notebooks.")] = Path(
        "my-notebooks"
    ),
) -> None:
    """Open your own copy of a notebook in JupyterLab, ready to run."""
    root, opened = jupyterlab.locate(target, copies)
    print(f"Opening {opened}", flush=True)
    jupyterlab.launch(root, opened, options or [])


@app.command()
def classroom(
    folder: Annotated[Path, typer.Argument(help="A new or empty folder.")],
    paper: Annotated[
        list[str] | None, typer.Option(help="Such as kernels; several are A,B,C. Default: all.")
    ] = None,
    downloads: Annotated[bool, typer.Option(help="Pack the models and data that live runs need.")] = True,
) -> None:
    """Write a class's folder: student notebooks with checks, the teacher's copies, slides and walkthroughs."""
    write_class(
        folder, [name.strip() for each in paper or [] for name in each.split(",")], downloads=downloads
    )
    print(f"Hand out {folder / 'students'}, and keep {folder / 'teacher'}. See {folder / 'README.txt'}.")


@app.command()
def accept(
    names: Annotated[list[str], typer.Argument(help="Notebooks.")],
    records: Annotated[
        bool, typer.Option("--records", help="Also write the records that they name.")
    ] = False,
    fresh: Fresh = False,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Execute notebooks in place, replacing the outputs and values that the tests compare with."""
    paths = [project.notebook(name) for name in names]
    for name, path in zip(names, paths, strict=True):
        accept_notebook(name, _settings(record=records, fresh=fresh, jobs=jobs, scheduler=scheduler))
        print(path)


@app.command()
def vouch(
    names: Annotated[
        list[str] | None, typer.Argument(help="Records, such as kernels/cost. Default: all.")
    ] = None,
) -> None:
    """State that your edits to the library change no recorded trial. A sample of each record must agree."""
    vouch_for(names or [])


@app.command()
def data(
    name: Annotated[str | None, typer.Argument(help="An input to rebuild or download.")] = None,
    out: Annotated[Path | None, typer.Option(help="A new file to rebuild into. Default: the cache.")] = None,
) -> None:
    """List the registered inputs with their licences, or rebuild or download one."""
    if name is None:
        for each, entry in registry().items():
            print(f"{each} ({'here' if Input(each).available else 'not here'})")
            print(*(f"    {field}: {entry[field]}" for field in ("source", "licence", "credit")), sep="\n")
        return
    if out and out.exists():
        raise InputError(f"{out} exists; name a new file")
    wanted = Input(name)
    path = wanted.rebuild(out) if out or "recipe" in wanted.entry else wanted.path()
    digest = content_hash(path)
    print(f"{path}\nsha256 {digest} ({'as' if digest == wanted.sha256 else 'not as'} registered)")


class Stopped(BaseException):
    """The command was sent a signal. Typer would swallow a KeyboardInterrupt."""


def _stop(number: int, frame: object) -> None:
    raise Stopped(number)


def main() -> None:
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) != signal.SIG_IGN:
            signal.signal(getattr(signal, name), _stop)
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="replace")  # type: ignore[union-attr]
    try:
        app()
    except Stopped as stop:
        print("assaybook: stopped; finished trials are kept for the next run", file=sys.stderr)
        sys.exit(128 + stop.args[0])
    except (InputError, PublishingError, OSError) as error:
        bad_input = isinstance(error, InputError)
        print(f"assaybook: {' '.join(str(error).splitlines()) if bad_input else error}", file=sys.stderr)
        sys.exit(2 if bad_input else 1)
