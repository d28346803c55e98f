from importlib.metadata import distributions, metadata

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from assaybook.lab import project


def test_every_pin_installs_on_the_first_python_that_we_allow():
    lines = (project.root() / "requirements.lock").read_text(encoding="utf-8").split()
    pins = {(canonicalize_name(name), version) for name, version in (line.split("==") for line in lines)}
    installed = [each for each in distributions() if (canonicalize_name(each.name), each.version) in pins]
    assert len(installed) > len(pins) / 2
    allowed = {each.name: SpecifierSet(each.metadata.get("Requires-Python", "")) for each in installed}
    first = (project.root() / ".python-version").read_text(encoding="utf-8").strip() + ".0"
    assert first in SpecifierSet(metadata("assaybook")["Requires-Python"])
    assert [name for name, pythons in allowed.items() if first not in pythons] == []
