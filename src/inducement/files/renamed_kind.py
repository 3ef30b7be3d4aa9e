"""Stored sweeps from when the kind `equilibrium` named the rule that is now `wary`."""

from collections.abc import Mapping
from typing import Any

from inducement.spec.kinds import spelled

LAST_OLD_MEANINGS = 2
"""The last edition of a manifest's `meanings` in which it did."""
OFFERS_EQUILIBRIUM = "offers_equilibrium"
"""Marks a menu that offers one, since a manifest does not hold its offers' kinds."""


def in_todays_words(manifest: Mapping[str, Any]) -> dict[str, Any]:
    """What a manifest asks for, with each rule under the kind that names it today."""
    if manifest["meanings"] > LAST_OLD_MEANINGS:
        return dict(manifest)
    axes = [
        axis | {"values": [_renamed(x, axis["name"].rpartition(".")[2]) for x in axis["values"]]}
        for axis in manifest["vary"]
    ]
    return {**manifest, "vary": axes} | {x: _renamed(manifest[x]) for x in ("scenario", "rules")}


def names_old_kind(manifest: Mapping[str, Any]) -> bool:
    """Whether a rule that the manifest calls an equilibrium is today's `wary`."""
    return in_todays_words(manifest) != manifest


def _renamed(value: Any, key: str = "") -> Any:
    if isinstance(value, dict):
        return {x: _renamed(each, x) for x, each in value.items() if x != OFFERS_EQUILIBRIUM}
    if isinstance(value, list):
        return list(map(_renamed, value))
    return "wary" if key == "kind" and spelled(value) == "equilibrium" else value
