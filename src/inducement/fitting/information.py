"""What a likelihood's slope and curvature say: where to step, and what is not identified."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np


@dataclass(frozen=True, eq=False)
class Information:
    """The gradient `[unknowns]` and the information `[unknowns, unknowns]` at one point."""

    resolution: ClassVar[float] = 1e-10
    """An unknown is confounded if the others explain all but this share of its information."""

    gradient: np.ndarray
    information: np.ndarray
    alone: np.ndarray
    """Each unknown's information if nothing else were estimated; zero if it has no effect."""

    def independent(self, without: Sequence[int] = ()) -> list[int]:
        """The unknowns, in order, that add something to those before them."""
        rest, chosen = self.information.copy(), []
        for i in np.flatnonzero(self.alone):
            if i not in without and rest[i, i] > self.resolution * self.alone[i]:
                chosen.append(int(i))
                rest -= np.outer(rest[i], rest[i]) / rest[i, i]
        return chosen

    def solve(self, among: Sequence[int], right: np.ndarray) -> np.ndarray:
        """Solve with the information of some independent unknowns, whatever their units."""
        units = np.sqrt(self.alone[among])
        scaled = self.information[np.ix_(among, among)] / units / units[:, None]
        return (np.linalg.solve(scaled, (right.T / units).T).T / units).T

    def confounded_with(self, index: int) -> list[int]:
        """The independent unknowns that can imitate one that is not."""
        chosen = self.independent()
        imitation = self.solve(chosen, self.information[chosen, index])
        shares = abs(imitation) * np.sqrt(self.information.diagonal()[chosen])
        least = 10 * np.sqrt(self.resolution * self.alone[index])
        return [i for i, share in zip(chosen, shares, strict=True) if share > least]

    def bounded_step(self, lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
        """Newton's step, `information⁻¹·gradient`. An unknown that meets a bound stops."""
        step, stopped = np.zeros(len(lower)), list[int]()
        while moving := self.independent(stopped):
            further = self.solve(moving, (self.gradient - self.information @ step)[moving])
            ends = np.where(further > 0, upper[moving], lower[moving])
            with np.errstate(all="ignore"):
                room = np.where(further == 0, np.inf, (ends - step[moving]) / further)
            first = int(room.argmin())
            step[moving] += min(room[first], 1.0) * further
            if room[first] >= 1:
                break
            step[moving[first]] = ends[first]
            stopped.append(moving[first])
        return step
