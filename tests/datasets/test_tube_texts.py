import shutil

import pytest

from assaybook.base.errors import InputError
from assaybook.datasets.tube import kjv, passages, split
from assaybook.lab.inputs import Input


def test_a_users_text_is_split_by_line(tmp_path):
    (tmp_path / "text.txt").write_text(
        "\n\n".join("Line" + "x" * n + "!" for n in range(20)), encoding="utf-8"
    )
    assert split(tmp_path / "text.txt", "test") == "line" + "x" * 17
    assert len(split(tmp_path / "text.txt", "train").split()) == 18
    with pytest.raises(InputError, match="0 passages"):
        passages(tmp_path / "text.txt", 1)


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("bible"), reason="needs Debian's bible-kjv")
def test_the_texts_recipe_gives_the_shipped_text(tmp_path):
    kjv.write(tmp_path / "kjv.xz")
    assert (tmp_path / "kjv.xz").read_bytes() == Input("kjv").path().read_bytes()


def test_a_text_in_another_script_is_refused_and_not_reduced_to_its_scraps(tmp_path):
    (path := tmp_path / "text.txt").write_text("Ну, здравствуйте, mon cher.\n" * 50, encoding="utf-8")
    with pytest.raises(InputError, match="only a to z, which are 33%"):
        split(path, "train")


def test_a_misspelt_part_and_a_count_of_zero_are_refused():
    with pytest.raises(InputError, match="did you mean 'test'"):
        split(Input("kjv"), "tests")
    with pytest.raises(InputError, match="count must be"):
        passages(Input("kjv"), 0)
