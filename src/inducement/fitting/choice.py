"""The one place that chooses a fit's engine."""

from inducement.fitting.engine import Engine
from inducement.fitting.general.engine import GridEngine
from inducement.fitting.groups.engine import GroupEngine
from inducement.fitting.kalman.engine import KalmanEngine
from inducement.fitting.request import FitRequest
from inducement.spec.errors import NoSolutionError, located

ENGINES: dict[str, Engine] = {
    "exact": KalmanEngine(),
    "grid": GridEngine(),
    "moments": KalmanEngine(is_exact=False),
}
"""By the method that forces each, the most accurate first."""
METHODS = ("auto", *ENGINES)


def engines_for(request: FitRequest) -> dict[str, Engine]:
    """Those of `ENGINES` take one agent at a time, so a game with peers has its own."""
    return ENGINES if request.game.peers is None else {"exact": GroupEngine()}


def method_for(request: FitRequest, method: str = "auto") -> str:
    """The key of the most accurate engine that can take a request, or of the one that is forced."""
    engines, obstacles = engines_for(request), {}
    if method not in ("auto", *engines):
        request.game.require_alone(f"the method {method}", "Leave the method at auto.")
    for name in engines if method == "auto" else [method]:
        if (obstacle := engines[name].obstacle(request)) is None:
            return name
        obstacles[name] = obstacle
    reasons = "; and ".join(f"no {name} fit, because {why}" for name, why in obstacles.items())
    remedy = "Fit a simpler version of it." if method == "auto" else "Leave the method at auto."
    with located(request.stated.name):
        raise NoSolutionError(f"this scenario has {reasons}. {remedy}")
