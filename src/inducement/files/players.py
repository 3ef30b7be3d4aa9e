"""From a scenario's checked line-ups to rules and strategies. This imports JAX."""

from collections.abc import Mapping
from typing import Any

# Each built-in class names its `kind` as it is defined.
import inducement.files.saved_rules
import inducement.rules
import inducement.strategies  # noqa: F401
from inducement.spec.kinds import Choice


def players_of(line_up: Mapping[str, Choice]) -> dict[str, Any]:
    """The rule or strategy behind each name."""
    return {name: choice.player() for name, choice in line_up.items()}
