"""Refusing an option that is given twice, where the parser would keep the last without a word."""

from collections import Counter
from typing import Any

from typer.core import TyperCommand

from inducement.spec.errors import InputError


class OnceOnlyCommand(TyperCommand):
    """A command whose options may each be given once, unless they take a list."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option, count in Counter(given).items():
            # A flag that has no opposite means the same each time.
            is_plain_flag = getattr(option, "is_flag", False) and not option.secondary_opts
            if count > 1 and not (option.multiple or is_plain_flag):
                name = " or ".join([*option.opts, *option.secondary_opts])
                raise InputError(
                    f"{name} is given {count} times, and `{self.name}` takes only one. "
                    "Give it once."
                )
        return super().parse_args(ctx, args)
