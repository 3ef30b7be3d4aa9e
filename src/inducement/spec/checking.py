"""From a scenario document to a checked `ScenarioSpec`: names, and how the parts fit together."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from inducement.spec import kinds, limits
from inducement.spec.documents import path_of
from inducement.spec.errors import InputError, located, suggest
from inducement.spec.formulas import Scope, peers_of
from inducement.spec.payoffs import check_payoffs, in_costs
from inducement.spec.roles import Roles, require_readable
from inducement.spec.schema import FORMAT, SECTIONS, ScenarioSpec
from inducement.spec.settings import KeyedError, using
from inducement.spec.syntax import Expression, is_name
from inducement.spec.uses import CIRCUMSTANCES, parameters_in

_FREE_NAMES = frozenset(
    {"definitions", "conditions", "stocks", "bounds", "distribution", "values", "chances"}
    | {"skip", "next", "memory", "risk_aversion", "quits", "offers", "uncertain"}
    | {"peers", "common_sd", "common_drift_sd", "labels"}
)
"""Keys that a scenario of format 1 may also use as names of its own."""
RESERVED = frozenset({"t", *ScenarioSpec.model_fields}) - _FREE_NAMES
_CONSTANT_TABLES = ("parameters", "definitions")
_COLUMNS = re.compile(
    "rule|strategy|method|status|round|run|quit_share|implausible|.*_stderr"
    "|(principal_cost|agent_cost|regret|agent_gain)(_.*)?"
)


class Checked(NamedTuple):
    """A sound scenario, with its parameters' values and anything worth pointing out."""

    spec: ScenarioSpec
    parameters: dict[str, Any]
    notes: tuple[str, ...]


def check(document: Mapping[str, Any], folder: Path) -> Checked:
    """Evaluate and check a whole scenario, whose relative paths start from `folder`."""
    if document.get("format", FORMAT) != FORMAT:
        raise KeyedError(
            "format",
            f"this version reads format {FORMAT}, not {document['format']!r}. Upgrade Inducement, "
            f"or write `format = {FORMAT}`.",
        )
    document = _composed(document)
    declared = _declared_names(document)
    variables = {name: None for name, key in declared.items() if key not in _CONSTANT_TABLES}
    parameters = _table(document, "parameters")
    definitions = _table(document, "definitions")
    scope = Scope(
        parameters,
        variables,
        _table(document, "types"),
        folder,
        definitions,
        conditions=_table(document, "conditions"),
        has_peers="peers" in document,
    )
    check_payoffs(document, scope)
    document = in_costs(document)
    with using(scope):
        spec = ScenarioSpec(**document)
    _check_sizes(spec)
    for name in definitions:
        scope.formula(name)
    _check_roles(spec, scope)
    _check_references(spec)
    _check_leaving(spec)
    _check_sharing(spec)
    with located("uncertain"):
        for name in spec.uncertain:
            path_of(document, name)
    for name, (_, rule) in spec.principal.rules.items():
        for each, offer in rule.offers.items() if isinstance(rule, kinds.MenuSettings) else ():
            check_offer(f"principal.rules.{name}.offers.{each}", offer, document)
    unused = set(parameters) - set(scope.values)
    values = {name: scope.parameter(name) for name in parameters}
    return Checked(spec, values, tuple(map(_unused_note, sorted(unused))))


def require_known(key: str, names: Iterable[str], known: Collection[str], what: str) -> None:
    """Refuse the first name that is not a known one."""
    for name in names:
        if name not in known:
            raise KeyedError(key, f"'{name}' is not {what}. {suggest(name, known)}")


def _composed(node: Any) -> Any:
    """The same tables with one spelling of each accented letter. A file's path keeps its own."""
    if isinstance(node, str):
        return unicodedata.normalize("NFC", node)
    if isinstance(node, dict):
        return {_composed(key): x if key == "path" else _composed(x) for key, x in node.items()}
    return [_composed(each) for each in node] if isinstance(node, list) else node


def _table(document: Mapping[str, Any], key: str) -> Mapping[str, Any]:
    table = document.get(key)
    return table if isinstance(table, Mapping) else {}


def _declared_names(document: Mapping[str, Any]) -> dict[str, str]:
    """Each name, with the key that declares it. Malformed tables are left to the schema."""
    tables = ("types", "signals", "conditions", "stocks")
    groups: dict[str, Any] = {key: _table(document, key) for key in tables}
    for player in ("principal", "agent"):
        actions = _table(document, player).get("actions")
        groups[f"{player}.actions"] = [actions] if isinstance(actions, str) else actions
    groups = {key: names for key, names in groups.items() if isinstance(names, Collection)}
    return require_names(
        groups | {key: _table(document, key) for key in (*_CONSTANT_TABLES, "outcomes")}
    )


def require_names(groups: Mapping[str, Collection[Any]], limited: bool = True) -> dict[str, str]:
    """Check that names are well formed and distinct. Returns the key that declares each."""
    declared: dict[str, str] = {}
    for key, names in groups.items():
        if limited and key not in _CONSTANT_TABLES and len(names) > limits.VARIABLES:
            raise KeyedError(key, f"there are {len(names)}, and the limit is {limits.VARIABLES}.")
        for name in names:
            _check_name(key, name)
            if key == "outcomes":  # No formula refers to one, so it may share a variable's name.
                if _COLUMNS.fullmatch(name):
                    raise KeyedError(key, f"'{name}' is already a column of results. Rename it.")
            elif name in declared:
                raise KeyedError(key, f"'{name}' is already used in {declared[name]}. Rename one.")
            else:
                declared[name] = key
    return declared


def _check_name(key: str, name: Any) -> None:
    if not isinstance(name, str) or not is_name(name):
        raise KeyedError(
            key, f"{name!r} is not a name. Use letters, digits and _, and start with a letter."
        )
    if name in RESERVED:
        advice = "" if name == "t" else f"As a setting, it belongs {next(iter(SECTIONS))}. "
        raise KeyedError(f"{key}.{name}", f"this name is reserved. {advice}Otherwise rename it.")


def _unused_note(name: str) -> str:
    homes = {
        **SECTIONS,
        **{f"on a `{kind}` rule": entry.settings for kind, entry in kinds.RULES.items()},
        **{f"on a `{kind}` strategy": entry.settings for kind, entry in kinds.STRATEGIES.items()},
    }
    places = [place for place, section in homes.items() if name in section.model_fields]
    advice = f" The setting `{name}` belongs {' or '.join(places)}." if places else ""
    if places and name not in _FREE_NAMES:
        raise KeyedError(
            f"parameters.{name}", f"no formula uses this, so it has no effect here.{advice}"
        )
    return f"The parameter '{name}' is not used anywhere.{advice}"


def _check_sizes(spec: ScenarioSpec) -> None:
    needed: dict[str, Collection[str]] = {
        "signals": spec.signals,
        "principal.actions": spec.principal.actions,
        "agent.actions": spec.agent.actions,
        "principal.rules": spec.principal.rules,
        "agent.strategies": spec.agent.strategies,
    }
    for key, names in needed.items():
        if not names:
            raise KeyedError(key, "this is empty. Give at least one.")


def _check_roles(spec: ScenarioSpec, scope: Scope) -> None:
    """Each formula may read only what is known at its place in the round."""
    principal, actions = spec.principal, spec.principal.actions
    roles = Roles(
        types=tuple(spec.types),
        principal_actions=actions,
        agent_actions=spec.agent.actions,
        signals=tuple(spec.signals),
        stocks={name: stock.next.names() for name, stock in spec.stocks.items()},
    )
    for name, signal in spec.signals.items():
        require_readable(f"signals.{name}.value", signal.value, roles.hidden_from_signals())
    if principal.outside_cost is not None:
        require_readable("principal.outside_cost", principal.outside_cost, roles.hidden_if_absent())
    for name, (_, rule) in principal.rules.items():
        if isinstance(rule, kinds.ReadingSettings | kinds.FormulaSettings):
            with located(f"principal.rules.{name}"):
                rule_formulas(rule, scope, roles)
    if principal.contract is None:
        return
    if "slope" in principal.model_fields_set:
        raise KeyedError("principal.slope", "[principal.contract] sets the slope. Remove one.")
    require_known("principal.contract", principal.contract, actions, "a principal's action")
    for action in actions:
        key = f"principal.contract.{action}"
        if action not in principal.contract:
            raise KeyedError(key, "each of the principal's actions needs a formula. Add this one.")
        require_readable(key, principal.contract[action], roles.hidden_from_contracts())


def rule_formulas(
    rule: kinds.ReadingSettings | kinds.FormulaSettings, scope: Scope, roles: Roles
) -> dict[str, Expression]:
    """A rule's formulas, parsed and checked, by dotted key."""
    if isinstance(rule, kinds.FormulaSettings):
        require_known("next", rule.next, roles.types, "a type")
        require_names({"the scenario": scope.declared(), "memory": rule.memory}, limited=False)
        scope = scope.with_variables(rule.memory)
    else:
        require_known("of", rule.of, roles.types, "a type")
    trees = {}
    for key, text in rule.formulas().items():
        with located(key):
            trees[key] = scope.formula(text)
        require_readable(key, trees[key], roles.hidden_from_rules())
        for name in sorted(trees[key].names() & set(map(peers_of, getattr(rule, "memory", ())))):
            raise KeyedError(key, f"'{name}' reads other agents' memory. Use their signals.")
    return trees


def _check_references(spec: ScenarioSpec) -> None:
    principal = spec.principal
    if isinstance(principal.slope, dict):
        require_known("principal.slope", principal.slope, principal.actions, "a principal's action")
        for action, row in principal.slope.items():
            require_known(f"principal.slope.{action}", row, spec.signals, "a signal")
    require_known("agent.bounds", spec.agent.bounds, spec.agent.actions, "an agent's action")
    pairs = set()
    for first, second, _ in spec.correlations:
        require_known("correlations", [first], [*spec.types, *spec.signals], "a type or signal")
        if first in spec.types:
            require_known("correlations", [second], spec.types, f"a type, as '{first}' is")
        else:
            require_known("correlations", [second], spec.signals, f"a signal, as '{first}' is")
        if first == second or frozenset((first, second)) in pairs:
            raise KeyedError("correlations", f"'{first}' and '{second}' must be a new pair.")
        pairs.add(frozenset((first, second)))


def _check_leaving(spec: ScenarioSpec) -> None:
    if spec.agent.quits != "any-round":
        return
    if spec.agent.outside_cost is None:
        raise KeyedError(
            "agent.outside_cost",
            'quits = "any-round" needs this: the cost per round of an agent who has left. Add it.',
        )
    if spec.principal.outside_cost is None:
        raise KeyedError(
            "principal.outside_cost",
            'quits = "any-round" needs this: the principal\'s cost in a round without the agent. '
            "Add it.",
        )


def _check_sharing(spec: ScenarioSpec) -> None:
    if spec.peers is not None:
        return
    for table, setting in (("signals", "common_sd"), ("types", "common_drift_sd")):
        for name, entry in getattr(spec, table).items():
            if setting in entry.model_fields_set:
                raise KeyedError(
                    f"{table}.{name}.{setting}",
                    "this needs a group to share it. Add a [peers] table, with its `count`.",
                )


def check_offer(key: str, offer: kinds.OfferSettings, document: Mapping[str, Any]) -> None:
    """An offer names one of the scenario's rules, and changes only the terms of the deal."""
    rules = document["principal"]["rules"]
    if isinstance(offer.rule, str):
        require_known(f"{key}.rule", [offer.rule], rules, "a rule of this scenario")
        named = rules[offer.rule]
        if (
            isinstance(named, Mapping)
            and "offers" in named
            and kinds.spelled(named["kind"]) == "menu"
        ):
            raise KeyedError(f"{key}.rule", f"'{offer.rule}' is a menu. Name a single rule.")
    require_known(f"{key}.set", offer.set, _table(document, "parameters"), "a parameter")
    starts = [f"stocks.{name}.start" for name in _table(document, "stocks")]
    for place in (*CIRCUMSTANCES, *starts, "principal.slope") if offer.set else ():
        for name in sorted(parameters_in(document, place) & offer.set.keys()):
            raise KeyedError(
                f"{key}.set.{name}",
                f"an offer changes only the contract, but {place} uses this parameter. Give the "
                "contract one of its own.",
            )


def require_whole(name: str, value: Any, low: int, high: int) -> None:
    """Refuse an option that is not a whole number in a range."""
    if isinstance(value, bool) or not hasattr(value, "__index__") or not low <= value <= high:
        raise InputError(f"{name} must be a whole number from {low:,} to {high:,}, not {value!r}.")
