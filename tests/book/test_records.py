"""Shipped inputs are what the registry says, and shipped records are what today's code computes."""

import os
import pkgutil
import random
from collections import defaultdict

import pytest

from assaybook.base.errors import InputError
from assaybook.base.files import content_hash
from assaybook.lab import project, recheck, trials
from assaybook.lab.inputs import Input, registry
from assaybook.lab.records import Record

RECORDS = Record.names()


def test_every_shipped_file_is_registered_with_its_hash_licence_and_recipe():
    inputs = project.root() / "data/inputs"
    shipped = {entry["file"]: entry for entry in registry().values() if entry.get("shipped")}
    assert {path.relative_to(inputs).as_posix() for path in inputs.rglob("[!.]*.*")} == shipped.keys()
    for file, entry in shipped.items():
        assert content_hash(inputs / file) == entry["sha256"]
        assert callable(pkgutil.resolve_name(entry["recipe"]))
    assert all(entry["source"] and entry["licence"] and entry["credit"] for entry in registry().values())


def by_study(name):
    """Each study of a record with its trials that can be recomputed here, cheapest first."""
    found = defaultdict(list)
    for key, trial in sorted(Record(name).trials.items(), key=lambda item: item[1].seconds):
        function = trials.library_studies()[trial.study]
        assert key == trials.key(trial.study, function.study.version, trial.arguments)
        for data in trials.leaves(trial.arguments):
            if isinstance(data, dict) and "input" in data:
                assert Input(data["input"]).sha256 == data["sha256"], "the input has changed: record it again"
        try:
            found[function].append((trial, recheck.revived(trial.arguments)))
        except LookupError:
            continue
    return {function: runnable for function, runnable in found.items() if runnable}


def recompute(function, trial, case):
    try:
        now = trials.perform(function, case, trial.arguments).outputs
    except InputError as error:
        if str(error).startswith("cannot load") and isinstance(error.__cause__, OSError):
            pytest.skip(f"its pretrained model cannot be downloaded: {error}")
        raise
    assert not recheck.differences(now, trial, function.study), trial.arguments


def recompute_within(name, seconds):
    """The cheapest trial of each study, then a seeded sample of those made on a CPU, for about `seconds`."""
    studies = by_study(name)
    for function, (cheapest, *others) in studies.items():
        recompute(function, *cheapest)
        left = seconds / len(studies)
        for trial, case in random.Random(0).sample(others, len(others)):
            if trial.seconds < left and "NVIDIA" not in trial.environment["hardware"]:
                recompute(function, trial, case)
                left -= max(trial.seconds, 0.05)


@pytest.fixture(autouse=True)
def with_any_outside_data(monkeypatch, outside_folder):
    monkeypatch.setenv("ASSAYBOOK_DATA", str(outside_folder))


@pytest.mark.parametrize("name", RECORDS)
def test_every_study_has_a_short_trial_that_needs_only_what_is_shipped(name):
    def is_shipped(trial):
        data = [
            each for each in trials.leaves(trial.arguments) if isinstance(each, dict) and "sha256" in each
        ]
        return all("input" in each and Input(each["input"]).entry.get("shipped") for each in data)

    recorded = Record(name).trials.values()
    short = [trial for trial in recorded if trial.seconds <= recheck.SAMPLE_SECONDS and is_shipped(trial)]
    assert {trial.study for trial in short} == {trial.study for trial in recorded}


@pytest.mark.parametrize("name", RECORDS)
def test_a_sample_of_a_record_is_recomputed(name):
    recompute_within(name, seconds=8)


@pytest.mark.slow
@pytest.mark.parametrize("name", RECORDS)
def test_a_whole_record_is_recomputed(name):
    recompute_within(name, seconds=float(os.environ.get("ASSAYBOOK_RECOMPUTE_SECONDS", "inf")))


@pytest.mark.parametrize("name", RECORDS)
def test_a_record_is_stamped_with_todays_code(name):
    record = Record(name)
    for study in {trial.study for trial in record.trials.values()}:
        now = recheck.stamp(record, trials.library_studies()[study])["library"]
        is_current = set(now.split()) <= set(record.stamps[study]["library"].split())
        assert is_current, "if your edit changes none of its trials, run `assaybook vouch`"
