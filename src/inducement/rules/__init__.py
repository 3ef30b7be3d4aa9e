"""How the principal learns, a family of rules to a file."""

from inducement.rules.averaging import Smoothing, Window
from inducement.rules.explore import ExploreThenCommit
from inducement.rules.filtered import Bayes, Doubling, Fixed, Lagged, Periodic
from inducement.rules.randomised import RandomCommit, Thompson

__all__ = [
    "Bayes",
    "Doubling",
    "ExploreThenCommit",
    "Fixed",
    "Lagged",
    "Periodic",
    "RandomCommit",
    "Smoothing",
    "Thompson",
    "Window",
]
