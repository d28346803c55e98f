from fractions import Fraction

import pytest
import torch

from assaybook.base.errors import InputError
from assaybook.lab.state_dicts import read_state_dict


@pytest.mark.parametrize("is_zip", [True, False])
def test_both_formats_give_what_was_saved(tmp_path, is_zip):
    saved = torch.nn.Sequential(torch.nn.Conv2d(2, 3, 2), torch.nn.BatchNorm2d(3)).state_dict()
    saved["1.num_batches_tracked"] += 7
    saved["view"] = saved["0.weight"][1:].permute(3, 2, 0, 1)
    torch.save(saved, file := tmp_path / "weights.pth", _use_new_zipfile_serialization=is_zip)
    torch.testing.assert_close(read_state_dict(file), dict(saved), rtol=0, atol=0)


def test_the_older_format_must_be_whole_and_hold_only_tensors(tmp_path):
    torch.save({"a": torch.ones(9)}, file := tmp_path / "weights.pth", _use_new_zipfile_serialization=False)
    file.write_bytes(file.read_bytes()[:-4])
    with pytest.raises(InputError, match="cut short"):
        read_state_dict(file)
    torch.save({"a": Fraction(1, 3)}, file, _use_new_zipfile_serialization=False)
    with pytest.raises(InputError, match=r"holds fractions\.Fraction"):
        read_state_dict(file)
