"""Shipped inputs are what the registry says, and shipped records are what today's code computes."""

import os
import pkgutil
import random
from collections import defaultdict

import numpy as np
import pytest

from assaybook.base.errors import InputError
from assaybook.base.files import content_hash
from assaybook.lab import project, trials
from assaybook.lab.inputs import Input, registry
from assaybook.lab.records import Record

FOLDER = project.root() / "data/records"
RECORDS = sorted(path.relative_to(FOLDER).with_suffix("").as_posix() for path in FOLDER.rglob("[!.]*.json"))


def test_every_shipped_file_is_registered_with_its_hash_licence_and_recipe():
    inputs = project.root() / "data/inputs"
    shipped = {entry["file"]: entry for entry in registry().values() if entry.get("shipped")}
    assert {path.relative_to(inputs).as_posix() for path in inputs.rglob("[!.]*.*")} == shipped.keys()
    for file, entry in shipped.items():
        assert content_hash(inputs / file) == entry["sha256"]
        assert callable(pkgutil.resolve_name(entry["recipe"]))
    assert all(entry["source"] and entry["licence"] and entry["credit"] for entry in registry().values())


def revived(value):
    """A stored argument as the study takes it. Raises LookupError if its data is not on this machine."""
    if isinstance(value, list):
        return [revived(item) for item in value]
    if not isinstance(value, dict):
        return value
    if "sha256" not in value:
        return {name: revived(item) for name, item in value.items()}
    if "input" not in value or not Input(value["input"]).available:
        raise LookupError(value)
    assert Input(value["input"]).sha256 == value["sha256"], "the input has changed: make the record again"
    return Input(value["input"])


def by_study(name):
    """Each study of a record with its trials that can be recomputed here, cheapest first."""
    found = defaultdict(list)
    for key, trial in sorted(Record(name).trials.items(), key=lambda item: item[1].seconds):
        function = pkgutil.resolve_name(trial.study)
        assert key == trials.key(trial.study, function.study.version, trial.arguments)
        try:
            found[function].append((trial, revived(trial.arguments)))
        except LookupError:
            continue
    return {function: runnable for function, runnable in found.items() if runnable}


def recompute(function, trial, case):
    try:
        fresh, marked = trials.perform(function, case, trial.arguments).outputs, function.study
    except InputError as error:
        if str(error).startswith("cannot load") and isinstance(error.__cause__, OSError):
            pytest.skip(f"its pretrained model cannot be downloaded: {error}")
        raise
    assert fresh.keys() == trial.outputs.keys()
    for output, value in trial.outputs.items():
        if np.asarray(value).dtype.kind in "iuf":
            np.testing.assert_allclose(fresh[output], value, marked.rtol, marked.atol, err_msg=output)
        else:
            assert np.array_equal(fresh[output], value), (output, trial.arguments)


def recompute_within(name, seconds):
    """The cheapest trial of each study, then a seeded sample of those made on a CPU, for about `seconds`."""
    if not (studies := by_study(name)):
        pytest.skip("its inputs are not on this machine")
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
def test_a_sample_of_a_record_is_recomputed(name):
    recompute_within(name, seconds=8)


@pytest.mark.slow
@pytest.mark.parametrize("name", RECORDS)
def test_a_whole_record_is_recomputed(name):
    recompute_within(name, seconds=float(os.environ.get("ASSAYBOOK_RECOMPUTE_SECONDS", "inf")))
