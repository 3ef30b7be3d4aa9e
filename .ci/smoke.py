"""Run each command once, and check the figures that it prints. This needs no test tools.

`.ci/lowest` runs it, in an empty folder, on the oldest libraries that pyproject.toml allows.
"""

import contextlib
import io
import shutil
from pathlib import Path

import gymnasium
import pandas as pd
from distributed import Client

import inducement
import inducement.envs
from inducement.cli.main import run


def check(command: str, *expected: str, status: int = 0) -> None:
    printed = io.TextIOWrapper(io.BytesIO(), encoding="utf-8")
    with contextlib.redirect_stdout(printed), contextlib.redirect_stderr(printed):
        try:
            run(command.split())
        except SystemExit as ending:
            ended = ending.code or 0
    printed.seek(0)
    text = printed.read()
    missing = [part for part in expected if part not in " ".join(text.split())]
    if ended != status or missing:
        raise SystemExit(f"inducement {command}\nstatus {ended}, missing {missing}:\n{text}")
    print(f"ok: inducement {command}")


check("--help", "audit")
check("audit --seed 1 --seed 2", "--seed is given 2 times", status=2)
check("audit --set types.theta.men=2", "Did you mean 'mean'?", status=2)
check("new prototype game.toml", "Wrote game.toml")
# The first two figures are in a wrapped sentence, and the others in a table.
check("audit game.toml --rule bayes --out audit", "1.2564", "0.92308", "1.2663", "1.5969")
check("solve game.toml", "1.2564", "0.9231", "0.3846")
check("sweep game.toml --vary beta=1.5,2 --rule bayes --strategy myopic --out o --csv", "1.2663")
check(
    "design game.toml --set horizon=12 --against patient --no-tune --save rule.json",
    "than 1.03",
    "0.9887",
)

clinics = Path(__file__).parents[1] / "tests" / "files" / "clinics"
shutil.copy(clinics.with_suffix(".toml"), ".")
log = pd.read_csv(clinics.with_suffix(".csv"), parse_dates=["round"])
log.to_csv("log.csv", index=False)
log.to_excel("log.xlsx", index=False)
log.to_parquet("log.parquet")
log.to_stata("log.dta", write_index=False)
for suffix in ("csv", "xlsx", "parquet", "dta"):
    check(f"next clinics.toml log.{suffix} --save contracts.{suffix}", "Ash", "9,842")
check("fit clinics.toml log.csv --fix types.need.drift_sd --save fitted.toml", "9 rows")
assert inducement.load("fitted.toml").game.horizon == 12

env = gymnasium.make("inducement/Agent-v0", scenario=inducement.load(horizon=2), rule="bayes")
env.reset(seed=0)
assert [any(env.step(env.action_space.sample())[2:4]) for _ in range(2)] == [False, True]

with Client(processes=False, dashboard_address=None, n_workers=1) as client:
    options = {"rules": "bayes", "strategies": "myopic", "progress": False}
    swept = inducement.sweep("prototype", {"beta": [1.5]}, client=client, **options)
assert round(swept.table["principal_cost"].item(), 4) == 1.2663
