import pytest

from firstlight.stream.formats import json_columns, lines


@pytest.fixture
def saved(tmp_path):
    """Saves text or bytes, exactly, and gives the path."""

    def save(content, name="log"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture(params=[None, 64], ids=["one block", "many blocks"])
def any_blocks(request, monkeypatch):
    if request.param:
        monkeypatch.setattr(lines, "BLOCK_BYTES", request.param)


@pytest.fixture(autouse=True)
def small_json_as_large(monkeypatch):
    """Otherwise few tests would reach Arrow's reader. Odd records are still decoded one at a time."""
    monkeypatch.setattr(json_columns, "SMALL_BYTES", 0)
