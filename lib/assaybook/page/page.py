"""The object through which a notebook shows its results, so that everything shown is also stored."""

import base64
import json
import os
import time
from collections.abc import Mapping, Sequence
from html import escape, unescape
from pathlib import Path
from typing import Any

import pandas as pd
from IPython.display import DisplayHandle, display

from assaybook.base.errors import InputError, unknown
from assaybook.base.stats import Estimate
from assaybook.lab import classroom, grid, project, results
from assaybook.lab.claim_rows import claim_row, claim_table, reasons, remedy
from assaybook.lab.claims import claims
from assaybook.lab.records import Record
from assaybook.lab.trials import environment
from assaybook.page import exercises, jupyterlab, media, theme
from assaybook.page.text import counted, listed

RTOL, ATOL = 1e-3, 1e-6
LARGEST_EMBEDDED_FILE = 2**21
# JupyterLab draws this type with no network; `publishing.web` turns it into HTML for the book.
VEGA_LITE = "application/vnd.vegalite.v5+json"


class Page:
    """One notebook's page. Making it reserves the spot for the answer and the lead figure, which come later.

    Every number handed to `keep`, `figure`, `chart`, `table` or `claim` goes into `results.json`. The tests
    require it to stay within `atol + rtol * abs(stored)` of the stored value, unless `check` is False.
    Taught in :doc:`/book/manual/contributing`.

    Parameters
    ----------
    name
        The notebook's path under `notebooks/`, such as `"kernels/audit"`.
    """

    def __init__(self, name: str) -> None:
        self.name = name
        self._start = time.perf_counter()
        self._claims = claims(name.partition("/")[0])
        self._results: dict[str, Any] = {"answer": "", "values": {}, "claims": {}}
        self._top = {role: DisplayHandle() for role in ("answer", "figure", "caption")}
        for slot in self._top.values():
            slot.display({"text/plain": ""}, raw=True)
        classroom.use_downloads(name)
        grid.usage.clear()
        theme.apply_theme()
        jupyterlab.keep_solutions_folded()

    def say(self, markdown: str) -> None:
        """Show a result sentence.

        Parameters
        ----------
        markdown
            The sentence. Wrap a user's text in `literal`.
        """
        self._show({"text/markdown": markdown}, "sentence")

    def answer(self, markdown: str) -> None:
        """Put the page's answer at its top.

        Parameters
        ----------
        markdown
            Two or three sentences. Wrap a user's text in `literal`.
        """
        self._results["answer"] = unescape(markdown)
        self._show({"text/markdown": markdown}, "answer", lead=True)

    def keep(
        self, name: str, value: Any, *, rtol: float = RTOL, atol: float = ATOL, check: bool = True
    ) -> None:
        """Store a value without showing it.

        Parameters
        ----------
        name
            What it is stored under in `results.json`.
        value
            A number, array, table or result object.
        rtol, atol
            How far a later run may move it, relative to its size and absolutely.
        check
            False for what cannot repeat, such as a timing.
        """
        tolerance = {"rtol": rtol, "atol": atol} if check else None
        self._results["values"][name] = {"tolerance": tolerance, "value": results.plain(value)}

    def exercise(self, name: str, answer: Any, *, rtol: float = RTOL, atol: float = ATOL) -> None:
        """Store an exercise's answer.

        Parameters
        ----------
        name
            The exercise, as the student's check names it.
        answer
            A number, truth value or string, or a flat list of them.
        rtol, atol
            How far off a student's answer may be, relative to its size and absolutely.
        """
        self.keep(classroom.EXERCISE + name, exercises.plain_answer(answer), rtol=rtol, atol=atol)

    def figure(
        self,
        name: str,
        figure: Any,
        *,
        caption: str,
        alt: str,
        data: Any,
        lead: bool = False,
        **tolerance: Any,
    ) -> None:
        """Show a figure, and close it.

        Parameters
        ----------
        name
            What it is stored under in `results.json`.
        figure
            A matplotlib figure or axes, or a seaborn grid.
        caption
            What to see in it, as Markdown.
        alt
            What it shows, for a reader who cannot see it.
        data
            The series that it plots, which are stored.
        lead
            Whether it goes to the top of the page, under the answer.
        **tolerance
            `rtol`, `atol` and `check`, as for `keep`.
        """
        self.keep(name, data, **tolerance)
        image, width = theme.png(figure.figure)
        bundle = {"image/png": base64.b64encode(image).decode()}
        metadata = {"name": name, "image/png": {"alt": alt, "width": width}}
        self._show(bundle, "figure", lead=lead, metadata=metadata)
        self._show({"text/markdown": caption}, "caption", lead=lead)

    def chart(
        self,
        name: str,
        chart: Any,
        *,
        caption: str,
        alt: str,
        data: Any,
        lead: bool = False,
        **tolerance: Any,
    ) -> None:
        """Show a chart whose sliders and selectors work with no kernel.

        Parameters
        ----------
        name
            What it is stored under in `results.json`.
        chart
            An Altair chart.
        caption
            What to see in it, as Markdown.
        alt
            What it shows, for a reader who cannot see it.
        data
            The series that it plots, which are stored.
        lead
            Whether it goes to the top of the page, under the answer.
        **tolerance
            `rtol`, `atol` and `check`, as for `keep`.
        """
        import altair

        self.keep(name, data, **tolerance)
        with altair.data_transformers.disable_max_rows():
            spec = chart.to_dict() | {"description": alt}
        spec.pop("$schema")
        spec.setdefault("config", {}).setdefault("range", {}).setdefault("category", list(theme.PALETTE))
        self._show({VEGA_LITE: spec}, "figure", lead=lead, metadata={"name": name})
        self._show({"text/markdown": caption}, "caption", lead=lead)

    def table(
        self,
        name: str,
        frame: pd.DataFrame,
        *,
        caption: str,
        formats: Mapping[str, str] | None = None,
        **tolerance: Any,
    ) -> None:
        """Show and store a table.

        Parameters
        ----------
        name
            What it is stored under in `results.json`.
        frame
            The table, with the columns that name a row first.
        caption
            What to see in it.
        formats
            For some columns, a format such as `".2f"`.
        **tolerance
            `rtol`, `atol` and `check`, as for `keep`.
        """
        self.keep(name, frame, **tolerance)
        self._show(
            {"text/html": media.table(frame, caption, formats or {})}, "table", metadata={"name": name}
        )

    def audio(self, samples: Any, sample_rate: int, label: str) -> None:
        """Show a player.

        Parameters
        ----------
        samples
            Mono sound of shape (samples,).
        sample_rate
            Its rate in Hz.
        label
            What the reader will hear.
        """
        self._show({"text/html": media.player(samples, sample_rate, label)}, "audio")

    def download(self, filename: str, content: str | bytes, label: str) -> None:
        """Offer a file as a link. `assaybook run` also leaves it beside the page.

        Parameters
        ----------
        filename
            Its name, with no folder.
        content
            Its text or bytes.
        label
            The words of the link.
        """
        if Path(filename).name != filename:
            raise InputError(f"{filename!r} must be a bare file name")
        data = content.encode(errors="replace") if isinstance(content, str) else content
        if folder := os.environ.get("ASSAYBOOK_OUT"):
            (Path(folder) / filename).write_bytes(data)
        if folder and len(data) > LARGEST_EMBEDDED_FILE:
            html = f"<p>{escape(label)}: <code>{escape(filename)}</code>, in the folder of this page.</p>"
        else:
            html = media.link(filename, data, label)
        self._show({"text/html": html}, "download")

    def claim(
        self,
        name: str,
        measured: Estimate | float | Sequence[Estimate | float],
        *,
        text: str,
        stand_in: str | None,
        papers_data: str | None = None,
        applies: bool = True,
        rtol: float = RTOL,
        atol: float = ATOL,
        check: bool = True,
    ) -> str:
        """Judge a claim by its criterion.

        Parameters
        ----------
        name
            The claim's id in `book/PAPER/claims*.toml`.
        measured
            Our value with its interval, or a bare number if it has no sampling error. A claim with several
            conditions takes a list, with one for each.
        text
            Our values as the ledger prints them: labelled, and in the order of the paper's.
        stand_in
            What stood in for the paper's data or model; None if this is the paper's own set-up, or its data.
        papers_data
            For a claim judged on the paper's data but not its exact set-up, what differs.
        applies
            False when the parameters leave the claim's conditions.
        rtol, atol, check
            As for `keep`.

        Returns
        -------
        str
            The verdict: `"consistent"`, `"inconsistent"`, `"smaller"` (than reported), `"inconclusive"` or
            `"not applicable"`.
        """
        own = [key for key, claim in self._claims.items() if claim.notebook == self.name.partition("/")[2]]
        if name not in own:
            raise unknown(f"claim of {self.name}", name, own)
        claim = self._claims[name]
        found = claim.estimates(measured)
        verdict = claim.judge(found) if applies else "not applicable"
        self._results["claims"][name] = {
            "verdict": verdict,
            "value": results.plain(found[0].value),
            "interval": results.plain([found[0].low, found[0].high]),
            "also": results.plain(found[1:]),
            "reasons": reasons(claim, found) if applies else [],
            "remedy": remedy(claim, found) if verdict == "inconclusive" else "",
            "text": text,
            "stand_in": stand_in,
            "papers_data": papers_data,
            "tolerance": {"rtol": rtol, "atol": atol} if check else None,
        }
        return verdict

    def verdicts(self) -> None:
        """Show the claims judged so far: the paper's number, ours and the verdict."""
        judged = self._results["claims"].items()
        rows = [claim_row(self._claims[name], found, f"claim-{name}") for name, found in judged]
        self._show({"text/html": claim_table(rows)}, "claims")

    def close(self) -> None:
        """End the page: say how to re-run it and where its numbers came from, and hand over the results."""
        used = grid.usage
        if grid.recording():
            for name in used.recorded:
                if name.startswith(self.name):
                    Record(name).save(only=used.recorded[name])
        recorded = sum(map(len, used.recorded.values()))
        counts = {"live": len(used.live), "cached": len(used.cached), "recorded": recorded}
        seconds = round(time.perf_counter() - self._start, 1)
        found = {"format": results.FORMAT, "notebook": self.name, **self._results}
        found |= {"trials": counts, "seconds": seconds, "environment": environment()}
        self._show({"text/html": self._footer(found)}, "footer", metadata={"results": found})
        if os.environ.get("ASSAYBOOK_CHECK"):
            stored = json.loads(project.notebook(self.name).with_suffix(".json").read_bytes())
            if changed := results.differences(stored, found):
                raise AssertionError(f"{len(changed)} stored value(s) changed:\n" + "\n".join(changed[:20]))

    def _footer(self, found: dict[str, Any]) -> str:
        sources = [
            f"{counted(len(trials), 'trial')} from the record {name} "
            f"({sum(trial.seconds for trial in trials.values()):,.0f} s of work on "
            f"{' and on '.join(sorted({trial.environment['hardware'] for trial in trials.values()}))})"
            for name, trials in grid.usage.recorded.items()
        ]
        if cached := found["trials"]["cached"]:
            sources.append(f"{counted(cached, 'trial')} from an earlier run on this machine")
        origin = "Every number was computed live."
        if sources:
            origin = f"It read {listed(sources)}, and computed everything else live."
        command = f"assaybook run {self.name} {os.environ.get('ASSAYBOOK_OPTIONS', '')}"
        return (
            f"<p>To re-run this page:</p><pre>{escape(command.strip())} --out my-run</pre>"
            f"<p>This run took {max(found['seconds'], 1):,.0f} s ({escape(found['environment']['hardware'])}). "
            f"{escape(origin)}</p>{jupyterlab.TABLE_STYLE}"
        )

    def _show(
        self, bundle: dict[str, Any], role: str, *, lead: bool = False, metadata: dict[str, Any] | None = None
    ) -> None:
        show = self._top[role].update if lead else display
        show(bundle, raw=True, metadata={"role": role, **(metadata or {})})
