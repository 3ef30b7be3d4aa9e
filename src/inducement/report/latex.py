"""A table as LaTeX, for the `booktabs` package."""

import re

from inducement.report.cells import format_table, printable
from inducement.report.content import Table

_SPELLINGS = {
    **{sign: f"\\{sign}" for sign in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # After a line's end, this and a star would be read as its arguments.
    "*": "{*}",
    "–": "--",
    **{sign: f"${name}$" for sign, name in {"±": r"\pm", "≥": r"\ge", "≤": r"\le"}.items()},
    **{sign: f"${name}$" for sign, name in {"∞": r"\infty", "×": r"\times", "−": "-"}.items()},
}
_MINUS = re.compile(r"(?<![\w-])-(?=\d)")


def render_latex(table: Table) -> str:
    """A `tabular` with every row, below comments that hold the table's title and note."""
    columns, _ = format_table(table, max(map(len, table.columns.values()), default=0))
    alignment = "".join("r" if column.numeric else "l" for column in columns)
    header, *rows = (
        " & ".join(map(_escaped, cells)) + r" \\"
        for cells in zip(*([column.header, *column.cells] for column in columns), strict=True)
    )
    comments = [f"% {printable(text)}" for text in (table.title, table.note) if text]
    opening = [*comments, rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", header, r"\midrule"]
    return "\n".join([*opening, *rows, r"\bottomrule", r"\end{tabular}"])


def _escaped(text: str) -> str:
    return _MINUS.sub("−", text.strip()).translate(str.maketrans(_SPELLINGS))
