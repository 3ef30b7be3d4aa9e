"""The arguments of the commands that read a log."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from inducement.report.messages import say
from inducement.spec.errors import InputError

LogArgument = Annotated[
    Path,
    typer.Argument(
        metavar="LOG", help="A row per agent and round: CSV, TSV, Excel, Parquet or Stata."
    ),
]
ColumnOption = Annotated[
    list[str] | None,
    typer.Option(
        "--column",
        metavar="NAME=HEADER",
        help="The header of agent, round, a signal, an action, a condition, rule, group, weight, "
        "start.TYPE or estimate.TYPE. A number may be a formula of columns, such as total/heads. "
        "Repeat agent or round if it has several columns. For a column per period, write {round} "
        "in the header.",
    ),
]
WhereOption = Annotated[
    list[str] | None,
    typer.Option(metavar="HEADER=VALUE", help="Keep only these rows. Also !=, <, <=, > and >=."),
]
SumRowsOption = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME", help="A signal or action to add up within each agent and round."),
]
AsWrittenOption = Annotated[
    list[str] | None,
    typer.Option(
        metavar="TEXT", help="An id, round or header that is right, though it looks like a slip."
    ),
]
TimezoneOption = Annotated[
    str | None,
    typer.Option(metavar="ZONE", help="The zone whose days timestamps fall in: Europe/London."),
]
DecimalOption = Annotated[str | None, typer.Option(metavar="MARK", help="The decimal mark: . or ,")]
DateFormatOption = Annotated[
    str | None,
    typer.Option(metavar="FORMAT", help="How dates are written, such as %d/%m/%Y or excel."),
]
RoundStepOption = Annotated[
    str | None,
    typer.Option(
        metavar="STEP",
        help="The length of a round: a number, 30min, hour, day, weekday, week, month, quarter, "
        "half, year or rank.",
    ),
]
MissingOption = Annotated[
    list[str] | None, typer.Option(metavar="TEXT", help="A further marker of a blank number.")
]
SheetOption = Annotated[str | None, typer.Option(metavar="NAME", help="The workbook's sheet.")]
EncodingOption = Annotated[str, typer.Option(metavar="NAME", help="The encoding of a text file.")]
ClockOption = Annotated[
    str,
    typer.Option(
        metavar="shared|own",
        help="Whether all agents keep the log's clock, or each starts at round 1 on joining.",
    ),
]
FirstRoundOption = Annotated[
    int | None,
    typer.Option(metavar="N", help="The game's round, history included, at which the log starts."),
]


def _keywords(
    columns: ColumnOption = None,
    where: WhereOption = None,
    sum_rows: SumRowsOption = None,
    as_written: AsWrittenOption = None,
    clock: ClockOption = "shared",
    first_round: FirstRoundOption = None,
    round_step: RoundStepOption = None,
    date_format: DateFormatOption = None,
    timezone: TimezoneOption = None,
    decimal: DecimalOption = None,
    missing: MissingOption = None,
    sheet: SheetOption = None,
    encoding: EncodingOption = "utf-8",
) -> dict[str, Any]:
    """The Python keywords for reading a log, from the command line's options."""
    given = dict(locals())
    headers: dict[str, list[str]] = {}
    for text in columns or ():
        name, _, header = (part.strip() for part in text.partition("="))
        if not (name and header):
            raise InputError(f"--column {text}: write it as NAME=HEADER, such as agent=subject.")
        headers.setdefault(name, []).append(header)
    return given | {"columns": {name: own if own[1:] else own[0] for name, own in headers.items()}}


def reads_a_log(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command every option for reading a log, as the keywords in its `log_options`."""
    options = inspect.signature(_keywords).parameters
    own = dict(inspect.signature(command, eval_str=True).parameters)
    del own["log_options"]

    @functools.wraps(command)
    def with_options(**given: Any) -> None:
        log_options = _keywords(**{name: given.pop(name) for name in options})
        command(**given, log_options=log_options)

    parameters = [*own.values(), *options.values()]
    with_options.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_options.__annotations__ = {each.name: each.annotation for each in parameters}
    return with_options


def warn(warnings: list[str], as_json: bool) -> None:
    """A report shows the log's likely slips, but in JSON nobody would see them."""
    for warning in warnings if as_json else ():
        say(f"warning: {warning}")
