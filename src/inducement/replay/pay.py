"""What the contract owes in each row of a log, and where the logged pay differs from that."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from inducement.files.logs.totals import resolution
from inducement.model.functions import Formulas, compared
from inducement.model.game import Game
from inducement.model.names import Variables
from inducement.model.players import Contract
from inducement.replay.arms import Arm
from inducement.replay.records import Records
from inducement.replay.rounds import implied_offsets
from inducement.replay.whole_log import Replay, replay

RELATIVE = 0.002
"""Pay may be off by this share, since rates and benchmarks are often published rounded."""


class PayCheck(NamedTuple):
    """The rows whose logged pay is not the contract's, in the log's order."""

    rows: np.ndarray
    logged: np.ndarray
    computed: np.ndarray
    """Both are `[those rows, actions]`."""
    checked: int
    """How many rows have both a logged and a computed value."""

    @property
    def is_often_off(self) -> bool:
        """Whether so many rows differ that the scenario is likelier to be wrong than the pay."""
        return len(self.rows) > max(self.checked / 4, 1)


def contract_formulas(game: Game) -> Formulas | None:
    """The stated contract, if offsets and slopes do not say all that it does."""
    stated = game.contract
    return stated if isinstance(stated, Formulas) and not game.contract_is_affine else None


def compared_as_written(symbol: str, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Sales of 1,100 meet a quota of 1.1 × 1,000, which in binary is a little more."""
    return compared(symbol, left, np.where(abs(left - right) <= 1e-12 * abs(left), left, right))


def pay_under(
    game: Game,
    contract: Contract,
    signals: np.ndarray,
    conditions: np.ndarray | None,
    stocks: np.ndarray | None,
    peers: Variables | None = None,
) -> np.ndarray:
    """`offset + slope·y + formula`, as `[rows, actions]`. It is NaN where it rests on a blank.

    Every argument has a leading axis of rows, but for `peers`, which is as in a `Replay`.
    """
    pay = -implied_offsets(contract.slope, signals, -contract.offset)
    if formulas := contract_formulas(game):
        conditions, stocks = (None if each is None else each.T for each in (conditions, stocks))
        variables = Variables(contract.estimate.T, None, None, signals.T, conditions, stocks)
        pay += formulas.by_row(variables._replace(peers=peers), len(pay), compared_as_written)
    return pay


def owed(game: Game, records: Records, played: Replay, shift: np.ndarray | float = 0) -> np.ndarray:
    """`[rows, actions]`: the pay under the replayed contracts, for the signals plus `shift`."""
    contract = Contract(played.offsets, played.slopes, played.estimates)
    given = records.log.conditions, played.stocks, played.peers
    return pay_under(game, contract, records.signals + shift, *given)


def check_pay(game: Game, records: Records, played: Replay) -> PayCheck | None:
    """None if the log has no pay.

    A difference counts if it is beyond `RELATIVE`, the rounding of the logged pay, and what the
    rounding of the signals would explain away from a jump.
    """
    if (logged := records.log.actions) is None:
        return None
    computed = owed(game, records, played)
    allowed = RELATIVE * abs(logged) + [0.5001 * _last_digit(column) for column in logged.T]
    # The estimate comes from rounded signals too. A whole unit more or less is never excused.
    for shift in 0.95 * np.diag([_last_digit(column) for column in records.signals.T]):
        moves = (abs(owed(game, records, played, side * shift) - computed) for side in (-1, 1))
        allowed += np.nan_to_num(np.fmin(*moves))
    gaps = abs(logged - computed)
    rows = np.flatnonzero((gaps > allowed).any(axis=1))
    return PayCheck(rows, logged[rows], computed[rows], int(np.isfinite(gaps).any(axis=1).sum()))


def _last_digit(values: np.ndarray) -> float:
    """The place of the column's last digit, such as 0.01. Whole numbers count as exact to 1."""
    places = (10.0**-digits for digits in range(10))
    unit = resolution(values)
    return next((x for x in places if unit >= x / 2 and abs(unit / x - round(unit / x)) < 1e-6), 0)


def joined_checks(arms: Sequence[Arm], checks: Sequence[PayCheck | None]) -> PayCheck | None:
    """Each arm's check as one of the whole log."""
    parts = [x._replace(rows=arm.rows[x.rows]) for arm, x in zip(arms, checks, strict=True) if x]
    if not parts:
        return None
    rows, logged, computed = (np.concatenate([part[i] for part in parts]) for i in range(3))
    order = np.argsort(rows)
    return PayCheck(rows[order], logged[order], computed[order], sum(x.checked for x in parts))


def check_arms_pay(arms: Sequence[Arm]) -> PayCheck | None:
    """Replay each arm, and check the pay of the whole log."""
    if arms[0].records.log.actions is None:
        return None
    checks = [check_pay(arm.game, arm.records, replay(arm.replayer(), arm.records)) for arm in arms]
    return joined_checks(arms, checks)
