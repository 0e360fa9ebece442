"""A model file comes back whole, or not at all."""

import os
from pathlib import Path

import pytest

from widemargin.errors import InputError
from widemargin.formats import model_file
from widemargin.formats.model_file import load_model, save_model

from samples import blobs, write_table


@pytest.fixture
def saved(run):
    write_table("t.csv", *blobs(rows=40))
    run("train", "t.csv")
    return Path("t.wm")


def test_loading_and_saving_again_gives_the_same_bytes(saved):
    save_model(Path("again.wm"), *load_model(saved))

    assert Path("again.wm").read_bytes() == saved.read_bytes()


def test_every_truncation_and_every_changed_byte_is_refused(saved):
    content, damaged = saved.read_bytes(), Path("damaged.wm")

    for place in range(len(content)):
        flipped = content[:place] + bytes([content[place] ^ 0x15]) + content[place + 1 :]
        for variant in (content[:place], flipped):
            damaged.write_bytes(variant)
            with pytest.raises(InputError, match=r"damaged\.wm"):
                load_model(damaged)


def test_a_later_format_asks_for_an_upgrade(saved, monkeypatch):
    parts = load_model(saved)
    with monkeypatch.context() as patch:
        patch.setattr(model_file, "FORMAT_VERSION", 99)
        save_model(saved, *parts)

    with pytest.raises(InputError, match="version 99, from a later release"):
        load_model(saved)


def test_a_full_disk_leaves_the_older_file(saved, monkeypatch):
    def fail(_):
        raise OSError(28, "No space left on device")

    parts = load_model(saved)
    saved.write_bytes(b"older")
    monkeypatch.setattr(os, "fsync", fail)

    with pytest.raises(InputError, match="No space left"):
        save_model(saved, *parts)

    assert saved.read_bytes() == b"older"
    assert sorted(path.name for path in Path().iterdir()) == ["t.csv", "t.wm"]
