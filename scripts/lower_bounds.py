"""Prints the lower bounds of pyproject.toml as constraints for pip."""

import re
import sys
import tomllib
from itertools import chain
from pathlib import Path
from typing import Any

_BOUND = re.compile(r"([\w.-]+)(?:\[.*\])?>=([\d.]+)")


def pins(project: dict[str, Any]) -> list[str]:
    requirements = chain(project["dependencies"], *project["optional-dependencies"].values())
    return sorted({"==".join(found.groups()) for found in map(_BOUND.match, requirements) if found})


def main() -> None:
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8"))["project"]
    oldest = project["requires-python"].removeprefix(">=")
    if oldest != f"{sys.version_info.major}.{sys.version_info.minor}":
        sys.exit(f"The lower bounds are tested on the oldest Python: set PYTHON=python{oldest}.")
    print("\n".join(pins(project)))


if __name__ == "__main__":
    main()
