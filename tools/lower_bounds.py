"""Prints constraints that hold each dependency in a pyproject.toml to its lower bound."""

import re
import sys
import tomllib
from pathlib import Path

metadata = tomllib.loads(Path(sys.argv[1]).read_text())
project = metadata["project"]
groups = [metadata["build-system"]["requires"], project["dependencies"]]
for group in [*groups, *project["optional-dependencies"].values()]:
    for requirement in group:
        name, bound = re.sub(r"\[.*\]", "", requirement).split(">=")
        print(f"{name}=={bound}")
