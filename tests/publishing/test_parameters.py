import pytest

from assaybook.base.errors import InputError
from assaybook.publishing.parameters import Interface


@pytest.fixture
def interface(toy):
    return Interface.of(toy / "notebooks/toy/coin.ipynb")


@pytest.mark.parametrize(
    ("assignment", "expected"),
    [
        ("heads=007", 7),
        ("label=007", "007"),
        ("label=no", "no"),
        ("label=None", "None"),
        ("label=a=b, 'c'", "a=b, 'c'"),
        ("rate=1e-3", 0.001),
        ("loud=false", False),
        ("loud=True", True),
        ("sizes=3", [3]),
        ("sizes=3,4", [3, 4]),
        ("sizes=[3, 4]", [3, 4]),
        ("side=down", "down"),
        ("notes=none", None),
    ],
)
def test_the_type_decides_what_text_means(interface, assignment, expected):
    (value,) = interface.overrides(None, [assignment]).values()
    assert (value, type(value)) == (expected, type(expected))


@pytest.mark.parametrize(
    ("assignments", "message"),
    [
        (["head=3"], "unknown parameter 'head'; did you mean 'heads'"),
        (["heads=many"], "heads cannot be 'many'.*integer"),
        (["heads=2.5"], "heads cannot be '2.5'"),
        (["heads=-1"], "greater than or equal to 0"),
        (["rate=nan"], "finite"),
        (["rate=1"], "less than 1"),
        (["sizes=1,0"], "sizes cannot be 0"),
        (["sizes="], "at least one value"),
        (["side=left"], "'up' or 'down'"),
        (["loud=maybe"], "boolean"),
        (["notes=absent.txt"], "no file or folder 'absent.txt'"),
        (["notes="], "no file or folder"),
        (["heads"], "KEY=VALUE"),
        (["heads=1", "heads=2"], "twice"),
    ],
)
def test_bad_parameters_name_the_cause(interface, assignments, message):
    with pytest.raises(InputError, match=message):
        interface.overrides(None, assignments)


def test_presets_yield_to_parameters_and_ask_for_the_users_files(interface, toy):
    assert interface.overrides("classroom", []) == {"heads": 3}
    assert interface.overrides("classroom", ["heads=4"]) == {"heads": 4}
    assert interface.overrides("paper", [f"notes={toy}"]) == {"notes": str(toy)}
    with pytest.raises(InputError, match="needs -p notes="):
        interface.overrides("paper", [])
    with pytest.raises(InputError, match="did you mean 'classroom'"):
        interface.overrides("class", [])


def test_comments_beside_or_above_are_the_meanings(interface):
    assert interface.parameters["heads"].meaning == "Heads in 20 tosses, where a = b # c"
    assert interface.parameters["sizes"].meaning == "Sizes to add up"
