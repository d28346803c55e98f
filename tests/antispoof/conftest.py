import pytest
import torch
from tests.antispoof.fixtures import corpus, encoders

__all__ = ["corpus", "encoders"]


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


@pytest.fixture
def write(tmp_path):
    """`write(name, text)` saves text exactly as given, and returns the path."""

    def save(name, text):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())
        return path

    return save
