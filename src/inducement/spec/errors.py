"""The errors that users see, and helpers for wording them."""

import difflib
import importlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from types import ModuleType


class InducementError(Exception):
    """Something that the user can put right. The message names the cause and the remedy."""


class InputError(InducementError, ValueError):
    """A scenario, log or option is malformed, or past a limit."""


class NoSolutionError(InducementError):
    """The input is well formed, but what it asks for does not exist or was not found."""


class UnboundedGainError(NoSolutionError):
    """The agent can make the cost as low as desired, and so has no best response."""


class NoEquilibriumError(UnboundedGainError):
    """A group has no single equilibrium, or the search for a rule's found none."""


class InfiniteRiskError(UnboundedGainError):
    """The agent dislikes risk so much that the certainty equivalent is infinite."""

    def __init__(self, *args: object) -> None:
        message = (
            "the agent's certainty equivalent is infinite: this play's risk is too large for "
            "agent.risk_aversion. Lower that, or the risk."
        )
        super().__init__(*(args or [message]))


@contextmanager
def located(place: str) -> Iterator[None]:
    """Prefix any error raised inside with the file or key that it concerns."""
    try:
        yield
    except InducementError as error:
        if not str(error).startswith(f"{place}: "):
            error.args = (f"{place}: {error}",)
        raise


def listed(words: Iterable[str]) -> str:
    """`a`, `a and b`, or `a, b and c`."""
    *others, last = words
    return f"{', '.join(others)} and {last}" if others else last


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the known name closest to a mistyped one, or else lists them."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    close = difflib.get_close_matches(str(name).casefold(), by_folded, n=1)
    if close:
        return f"Did you mean '{by_folded[close[0]]}'?"
    names = list(by_folded.values())
    if not names:
        return "There are none to choose from."
    return f"Choose from: {', '.join(names[:20])}{', ...' if len(names) > 20 else ''}."


def import_extra(module: str, extra: str, feature: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError:
        raise InducementError(
            f"{feature} needs the '{extra}' extra. In your copy of Inducement's source, run: "
            f'pip install ".[{extra}]"'
        ) from None
