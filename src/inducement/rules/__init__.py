"""How the principal learns, a family of rules to a file."""

from inducement.rules.averaging import Smoothing, Window
from inducement.rules.bandits import UCB, Exp3
from inducement.rules.cost_feedback import CostFeedback
from inducement.rules.equilibrium import Equilibrium, Wary
from inducement.rules.explore import ExploreThenCommit
from inducement.rules.filtered import Bayes, Doubling, Lagged, Periodic
from inducement.rules.fixed import Fixed
from inducement.rules.formula import Formula
from inducement.rules.highest import HighXOfY
from inducement.rules.menu import Menu
from inducement.rules.randomised import RandomCommit, Thompson

__all__ = [
    "UCB",
    "Bayes",
    "CostFeedback",
    "Doubling",
    "Equilibrium",
    "Exp3",
    "ExploreThenCommit",
    "Fixed",
    "Formula",
    "HighXOfY",
    "Lagged",
    "Menu",
    "Periodic",
    "RandomCommit",
    "Smoothing",
    "Thompson",
    "Wary",
    "Window",
]
