"""A report as one self-contained page, or as a fragment for a notebook."""

from __future__ import annotations

import base64
import re
from collections.abc import Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING

from inducement.report.cells import format_table, printable
from inducement.report.content import Figure, Report

if TYPE_CHECKING:
    from jinja2 import Environment


def render_page(
    report: Report, pictures: Sequence[tuple[Figure, bytes]], provenance: Mapping[str, str]
) -> str:
    """A page that needs no other file. `pictures` pairs each figure with its PNG image."""
    template = _templates().get_template("page.html")
    return template.render(report=report, pictures=pictures, provenance=provenance, most_rows=500)


def render_fragment(report: Report) -> str:
    """Markup that takes its colours from the page around it, and styles only itself."""
    return _templates().get_template("report.html").render(report=report, most_rows=60)


def _shown(value: object) -> object:
    """Text is made printable. What a macro has marked up already is left alone."""
    return printable(value) if isinstance(value, str) and not hasattr(value, "__html__") else value


@cache
def _templates() -> Environment:
    from jinja2 import Environment, PackageLoader

    environment = Environment(
        loader=PackageLoader("inducement.report"),
        autoescape=True,
        finalize=_shown,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["format_table"] = format_table
    environment.filters["around_names"] = re.compile(r"`([a-z_.]+)`").split
    environment.filters["base64"] = lambda data: base64.b64encode(data).decode("ascii")
    return environment
