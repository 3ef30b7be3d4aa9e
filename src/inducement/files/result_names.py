"""The names that each command's results may take, so a clash is found before the work starts.

A name that is missing here is still checked, but only when its file is written.
"""

import re

SWEEP_MANIFEST, SWEEP_CSV = "sweep.json", "results.csv"

_TABLES_AND_FIGURES = {
    "audit": (
        "summary|curves|paths|pay-curve|near-target|choices",
        r"costs|regret|pay-curve|bunching|(action|contract|estimate|by-distance|choices)(-\d+)?",
    ),
    "solve": ("summary|contracts", "costs|by-type"),
    "design": ("summary|response|menu|impact|stress|offers", "costs|response|menu|impact"),
    "fit": (
        "estimates|residuals|round_effects|profile|pay_differences|guesses|by_round|thresholds",
        r"residuals(_\d+)?|discount|by_round|thresholds",
    ),
    "next": ("contracts|pay-differences", "estimates|pay-curves"),
    "sweep": (
        "summary",
        r"principal_cost|regret|agent_gain|quit_share|rounds_worked|share_\d+|cheapest_rule|"
        "outcome_.+",
    ),
    "paper": (
        "claims|comparisons|commitment|rent|exploration|growth|estimate|gain",
        "commitment|rent|exploration|growth|estimate|gain",
    ),
}


def is_result_name(command: str, name: str) -> bool:
    """Whether the command's results folder may have a table, figure or report of this name."""
    pattern = r"result\.json|report\.html"
    if command in _TABLES_AND_FIGURES:
        tables, figures = _TABLES_AND_FIGURES[command]
        pattern += rf"|({tables})\.csv|({figures})\.(png|pdf)"
    return re.fullmatch(pattern, name) is not None
