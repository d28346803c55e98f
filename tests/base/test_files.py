import os

import pytest

from assaybook.base.files import content_hash, files_in


@pytest.mark.skipif(os.name == "nt", reason="links need a privilege")
def test_linked_folders_are_listed_and_hashed_once(tmp_path):
    for folder in ("corpus", "elsewhere"):
        (tmp_path / folder).mkdir()
    (tmp_path / "elsewhere/a.wav").write_text("loud")
    (tmp_path / "corpus/test").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "elsewhere/back").symlink_to(tmp_path / "corpus")
    assert files_in(tmp_path / "corpus", {".wav"}) == [tmp_path / "corpus/test/a.wav"]
    before = content_hash(tmp_path / "corpus")
    (tmp_path / "elsewhere/a.wav").write_text("quiet")
    assert content_hash(tmp_path / "corpus") != before
