"""`inducement new`."""

from pathlib import Path
from typing import Annotated

import typer

from inducement.cli import common
from inducement.files.builtin import copy_example, example_names


def new(
    example: Annotated[
        str, typer.Argument(metavar="EXAMPLE", help=f"One of: {', '.join(example_names())}.")
    ],
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Where to write it.")],
    force: common.ForceOption = False,
) -> None:
    """Give me a scenario file to edit."""
    copy_example(example, file, force=force)
    common.say(f"Wrote {file}. Edit it, then run: inducement audit {file}")
