"""Runs the manual's shell sessions. Its Python examples run as doctests."""

import doctest
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from samples import data_file

ROOT = Path(__file__).parents[1]


def shape_of(text):
    """Figures depend on the instruction set and the clock, so only their places are compared."""
    return re.sub(r"\d+(\.\d+)?(e-\d+)?", "0", text)


@pytest.mark.parametrize(
    ("page", "data"), [("README.md", "breast-cancer.csv"), ("docs/first-model.md", None)]
)
def test_each_command_prints_what_the_page_shows(run, page, data):
    if data is not None:
        shutil.copy(data_file(data), data)
    sessions = "".join(re.findall(r"```console\n(.*?)```", (ROOT / page).read_text("utf-8"), re.S))
    steps = [step.partition("\n") for step in re.split(r"(?m)^\$ ", sessions)[1:]]
    assert steps

    for command, _, shown in steps:
        program, *arguments = shlex.split(command)
        if program == "python":
            subprocess.run([sys.executable, *arguments], check=True)
            continue
        result, flags = run(*arguments), doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
        assert result.status == 0, result.err
        assert doctest.OutputChecker().check_output(shape_of(shown), shape_of(result.out), flags), (
            result.out
        )
