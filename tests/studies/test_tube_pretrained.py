import numpy as np
import pytest

from assaybook import tube
from assaybook.base.errors import InputError
from assaybook.studies import tube_pretrained
from assaybook.studies.tube_pretrained import word_piece_table


@pytest.fixture
def text(tmp_path, monkeypatch):
    """Eight test words, and in the model's place a chain of letters that stays put half of the time."""
    chain = tube.markov_chain(np.full(27, 1 / 27), np.where(np.eye(27), 1 / 2, 1 / 52), block_size=4)
    monkeypatch.setattr(tube_pretrained, "_loaded", lambda _: (chain, None))
    path = tmp_path / "mine.txt"
    path.write_text("unread\n" * 17 + "one two three four seek six seven eight", encoding="utf-8")
    return path


def test_a_passage_opens_its_own_run_of_words(text):
    found = word_piece_table(model="chain", text=text, passage=1, of=2, length=4)
    assert found["spelt"] == "seek"
    by_hand = np.log(1 / 27 * 1 / 52 * 1 / 2 * 1 / 52)
    assert tube.recursion.log_likelihood(found["table"]) == pytest.approx([by_hand], rel=1e-5)


@pytest.mark.parametrize(("passage", "of", "message"), [(0, 3, "hold 2 passages"), (2, 2, "below 2")])
def test_a_passage_that_the_text_lacks_is_refused(text, passage, of, message):
    with pytest.raises(InputError, match=message):
        word_piece_table(model="chain", text=text, passage=passage, of=of, length=4)
