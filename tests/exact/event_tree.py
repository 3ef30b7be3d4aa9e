"""Random games with conditions, cycles and stocks, and their audit by brute force.

The audit shares no code or method with the solver. On each path of the yes/no conditions, every
quantity is written out as a linear function of all Gaussian shocks and all actions. There is one
action for each node of the tree of what the agent has been told, and the best response is one
least-squares problem in all of them.
"""

import itertools

import numpy as np

import inducement

VARIABLES = ["1", "skill", "pay", "work", "hold", "sales", "heat", "backlog", "total"]
CASES = ["1", "called", "season", "storm"]
"""Each coefficient is a random combination of these."""
SEASON = [1.0, 0.2, 0.6]
CALLED, STORM = 0.3, 0.6
HEAT_MEAN, HEAT_SD, HEAT_PERSISTENCE = 0.5, 0.8, 0.7
MEAN, SD, PERSISTENCE, DRIFT, TREND, NOISE = 1.5, 0.7, 0.8, 0.3, 0.1, 0.6
HISTORY, HORIZON, DISCOUNT = 1, 3, 0.9
ROUNDS = HISTORY + HORIZON

READS = {
    "sales": ["1", "skill", "work", "hold", "heat", "backlog"],
    "pay": ["1", "skill", "sales", "heat", "total"],
    "backlog": ["1", "hold", "backlog", "skill"],
    "total": ["sales", "total", "pay"],
    "reading": ["1", "sales", "heat", "total", "pay", "skill"],
}
"""The inputs of each affine formula. In pay and the reading, the type means its estimate."""


class RandomGame:
    """`called` and `heat` have a round's notice. `backlog` is private and `total` is public."""

    def __init__(self, seed):
        rng = np.random.default_rng(seed)
        self.weights = {k: 0.3 * rng.normal(size=(len(CASES), len(v))) for k, v in READS.items()}
        factors = rng.normal(size=(3, len(CASES), len(VARIABLES), 3))
        self.forms = factors @ factors.mT / 6 + 0.1 * np.eye(len(VARIABLES))

    def scenario(self):
        numbers = {}

        def number(value):
            """As a parameter, so that all seeds share their compiled programs."""
            numbers[f"k{len(numbers)}"] = float(value)
            return f"k{len(numbers) - 1}"

        def by_case(parts):
            return " + ".join(f"{case}*({part})" for case, part in zip(CASES, parts, strict=True))

        def linear(row, names):
            return " + ".join(f"{number(w)}*{x}" for w, x in zip(row, names, strict=True))

        def affine(key):
            return by_case(linear(row, READS[key]) for row in self.weights[key])

        def quadratic(forms):
            factors = np.linalg.cholesky(forms).mT
            return by_case(
                " + ".join(f"({linear(r[i:], VARIABLES[i:])})^2" for i, r in enumerate(factor))
                for factor in factors
            )

        reading = {"of": {"skill": affine("reading")}, "skip": "storm"}
        skill = {"mean": MEAN, "sd": SD, "persistence": PERSISTENCE, "drift_sd": DRIFT}
        tables = {
            "horizon": HORIZON,
            "history": HISTORY,
            "types": {"skill": skill | {"trend": TREND}},
            "conditions": {
                "called": {"chance": CALLED, "notice": 1},
                "storm": {"chance": STORM},
                "season": {"cycle": SEASON},
                "heat": {
                    "mean": HEAT_MEAN,
                    "sd": HEAT_SD,
                    "persistence": HEAT_PERSISTENCE,
                    "notice": 1,
                },
            },
            "stocks": {
                "backlog": {"start": 0.4, "next": affine("backlog")},
                "total": {"start": -0.2, "next": affine("total")},
            },
            "signals": {"sales": {"value": affine("sales"), "noise_sd": NOISE}},
            "principal": {
                "actions": ["pay"],
                "cost": quadratic(self.forms[0]),
                "discount": 0.8,
                "contract": {"pay": affine("pay")},
                "rules": {"window": {"kind": "window", "weights": [0.3, 0.7], **reading}},
            },
            "agent": {
                "actions": ["work", "hold"],
                "cost": quadratic(self.forms[1]),
                "strategies": {
                    "myopic": {"kind": "myopic"},
                    "patient": {"kind": "forward-looking", "discount": DISCOUNT},
                    "mimic": {"kind": "mimic", "pose_as": {"skill": 0.5}, "until": 2},
                },
            },
            "outcomes": {"miss": "called*(estimate(skill) - skill)^2 + backlog"},
        }
        return inducement.from_formulas(**tables, parameters=numbers)


class EventTree:
    """The basis is 1, the shocks, then a push for each action and round on the path."""

    def __init__(self, game):
        self.game = game
        # The round from which the agent knows each shock: the type's, the heat's, the noise.
        self.known_from = np.r_[0, np.arange(ROUNDS), 0, np.arange(ROUNDS), 1 + np.arange(ROUNDS)]
        self.shocks = len(self.known_from)
        self.paths = list(itertools.product([0, 1], repeat=2 * ROUNDS))

    def chance(self, path):
        yes = np.repeat([CALLED, STORM], ROUNDS)
        return np.where(path, yes, 1 - yes).prod()

    def play(self, path, known_type=False, pose=False):
        """For each round, the three costs as forms on the basis."""
        one, *rest = np.eye(self.shocks + 2 * ROUNDS)
        drifts, heats, noises, pushes = np.split(rest, np.cumsum([ROUNDS, ROUNDS + 1, ROUNDS]))
        gap, heat, readings = SD * drifts[0], HEAT_SD * heats[0], [0 * one] * 2
        now, costs = {"1": one, "backlog": 0.4 * one, "total": -0.2 * one}, []
        for t in range(ROUNDS):
            called, storm = path[t], path[ROUNDS + t]
            case, mean = np.array([1, called, SEASON[t % 3], storm]), (MEAN + TREND * t) * one
            now |= {"skill": mean + gap, "heat": HEAT_MEAN * one + heat}
            estimate = now["skill"] if known_type else mean + 0.3 * readings[0] + 0.7 * readings[1]
            forms = np.tensordot(case, self.game.forms[:2], (0, 1))
            shown = now | {"skill": 0.5 * one} if pose and HISTORY <= t < HISTORY + 2 else now
            action = self.myopic(case, forms[1], shown, estimate) + pushes[2 * t : 2 * t + 2]
            now = self.resolved(case, now, estimate, action, NOISE * noises[t])
            x, miss = np.array([now[name] for name in VARIABLES]), estimate - now["skill"]
            outcome = called * np.outer(miss, miss) + np.outer(one, now["backlog"])
            costs.append([*(x.T @ forms @ x), outcome])
            if not storm:
                reading = self.affine("reading", case, now | {"skill": estimate})
                readings = [readings[1], reading - mean]
            now |= {name: self.affine(name, case, now) for name in ("backlog", "total")}
            gap = PERSISTENCE * gap + DRIFT * drifts[(t + 1) % ROUNDS]
            heat = HEAT_PERSISTENCE * heat
            heat += HEAT_SD * (1 - HEAT_PERSISTENCE**2) ** 0.5 * heats[t + 1]
        return np.array(costs[HISTORY:])

    def affine(self, key, case, values):
        return case @ self.game.weights[key] @ [values[name] for name in READS[key]]

    def resolved(self, case, now, estimate, action, noise=0.0):
        now = now | {"work": action[0], "hold": action[1]}
        now["sales"] = self.affine("sales", case, now) + noise
        return now | {"pay": self.affine("pay", case, now | {"skill": estimate})}

    def myopic(self, case, form, now, estimate):
        def x(action):
            values = self.resolved(case, now, estimate, action[:, None] * now["1"])
            return np.array([values[name] for name in VARIABLES])

        base = x(np.zeros(2))
        moves = np.column_stack([(x(unit) - base)[:, 0] for unit in np.eye(2)])
        return -np.linalg.solve(moves.T @ form @ moves, moves.T @ form @ base)

    def best_pushes(self, plays):
        """For each path, its pushes as a matrix on the shocks."""
        nodes, places = {}, []
        for path in self.paths:
            told = [(t, path[: min(t + 2, ROUNDS)], path[ROUNDS:][: t + 1]) for t in range(ROUNDS)]
            places.append([nodes.setdefault((*x, i), len(nodes)) for x in told for i in range(2)])
        square, linear = np.zeros((len(nodes),) * 2), np.zeros((len(nodes), self.shocks))
        for path, play, own in zip(self.paths, plays, places, strict=True):
            form = self.chance(path) * np.tensordot(DISCOUNT ** np.arange(HORIZON), play[:, 1], 1)
            square[np.ix_(own, own)] += form[self.shocks :, self.shocks :]
            linear[own] += form[self.shocks :, : self.shocks]
        rounds, best = np.array([node[0] for node in nodes]), np.zeros(linear.shape)
        for shock, first in enumerate(self.known_from):
            free = rounds >= max(first, HISTORY)
            best[free, shock] = -np.linalg.solve(square[np.ix_(free, free)], linear[free, shock])
        return best[np.array(places)]

    def expected(self, plays, pushes=None):
        """`[rounds, costs]`."""
        total = 0
        for i, (path, play) in enumerate(zip(self.paths, plays, strict=True)):
            own = np.zeros((2 * ROUNDS, self.shocks)) if pushes is None else pushes[i]
            lift = np.vstack([np.eye(self.shocks), own])
            total += self.chance(path) * (play * (lift @ lift.T)).sum(axis=(2, 3))
        return total

    def audit(self):
        """The known-type cost, and each strategy's figures."""
        plays, posed, informed = (
            [self.play(path, **how) for path in self.paths]
            for how in ({}, {"pose": True}, {"known_type": True})
        )
        known, myopic = self.expected(informed), self.expected(plays)
        weights, rows = 0.8 ** np.arange(HORIZON), {}
        for name, costs, discount in (
            ("myopic", myopic, 1),
            ("patient", self.expected(plays, self.best_pushes(plays)), DISCOUNT),
            ("mimic", self.expected(posed), 1),
        ):
            gains = (myopic - costs)[:, 1]
            rows[name] = {
                "principal_cost": np.average(costs[:, 0], weights=weights),
                "agent_cost": costs[:, 1].mean(),
                "regret": weights @ (costs - known)[:, 0],
                "agent_gain": np.average(gains, weights=discount ** np.arange(HORIZON)),
                "miss": costs[:, 2].mean(),
            }
        return np.average(known[:, 0], weights=weights), rows
