"""What an audit says of rules that play an equilibrium."""

from collections.abc import Iterator

from inducement.auditing.data import AuditData
from inducement.report.wording import listed


def equilibrium_findings(audit: AuditData) -> Iterator[str]:
    """A sentence for each rule whose search found no equilibrium, or several."""
    for name, rule in audit.rules.items():
        counts = {row.equilibria_found for row in audit.rows if row.rule == name}
        if 0 in counts:
            where = " in some of the finite games that stand in for this one"
            yield (
                f"Under {name}, no equilibrium was found{where * audit.case.game.is_endless}. The "
                "search is for linear ones in which both players' costs have a minimum, and cannot "
                "prove that there is none."
            )
        elif (count := max(each or 0 for each in counts)) > 1:
            yield (
                f"Under {name}, there are several equilibria: the search found {count}, and there "
                f"may be more. The rows show number {dict(rule)['number']}. To see another, set "
                f"the rule's `number`, from 1 to {count}."
            )


def equilibrium_notes(audit: AuditData) -> Iterator[str]:
    if silent := [name for name, rule in audit.rules.items() if not rule.announces]:
        yield (
            f"Under {listed(silent)}, the principal announces no contract and replies to the "
            "signals, so there is no regret, and any slope or contract in the scenario is not used."
        )
