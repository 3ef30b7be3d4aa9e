"""Whether to use the speed-ups in this package. Results agree either way, to rounding error.

XLA aborts the whole process if it is given a kernel that it cannot compile, and no handler can
catch that. So they are used only on the releases that the tests have passed on.
"""

import os

import jax
import jaxlib

TESTED_RELEASES = frozenset({"0.10", "0.12"})


def internals_are_on() -> bool:
    """True on a tested JAX, unless the variable INDUCEMENT_INTERNALS says `on` or `off`."""
    chosen = os.environ.get("INDUCEMENT_INTERNALS", "").casefold()
    if chosen in ("on", "off"):
        return chosen == "on"
    releases = {".".join(each.__version__.split(".")[:2]) for each in (jax, jaxlib)}
    return releases <= TESTED_RELEASES
