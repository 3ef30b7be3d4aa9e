"""The actions that are open to the agent."""

from typing import NamedTuple

from inducement.numerics.arrays import Array, namespace


class Bound(NamedTuple):
    """One action's range, in which an open end is None; or the few values that it may take."""

    lowest: Array | None = None
    highest: Array | None = None
    values: Array | None = None

    @property
    def ends(self) -> tuple[Array | None, Array | None]:
        """The lowest and the highest action that is allowed."""
        return self[:2] if self.values is None else (self.values[0], self.values[-1])

    def nearest(self, action: Array) -> Array:
        """The allowed action that is closest to this one."""
        xp = namespace(self, action)
        if self.values is not None:
            closest = xp.asarray(self.values)[abs(self.values - action).argmin()]
            return xp.where(xp.isnan(action), action, closest)
        if self.lowest is not None:
            action = xp.maximum(action, self.lowest)
        return action if self.highest is None else xp.minimum(action, self.highest)


def within(bounds: tuple[Bound, ...], action: Array) -> Array:
    """The allowed vector of actions that is closest to this one. No bounds allow all."""
    if not bounds:
        return action
    allowed = [bound.nearest(each) for bound, each in zip(bounds, action, strict=True)]
    return namespace(allowed).stack(allowed)
