"""Random games with peers, and their solution over every agent's state, in NumPy alone.

Nothing here uses the group's symmetry: each agent has a value function of its own, on the state
S = (1, every type, every estimate). Every quantity is a matrix on (S, every action, every shock).
"""

from dataclasses import dataclass

import numpy as np

TYPES, SIGNALS, ACTIONS = ("a", "b"), ("y", "z"), ("v", "w")
HISTORY, HORIZON = 2, 5


def _and_peers(*names):
    return [*names, *(f"peers({name})" for name in names)]


@dataclass
class RandomGroup:
    """`size` types, signals and actions. Costs are squares of sums of everything, pay included."""

    count: int
    seed: int
    size: int = 2

    def __post_init__(self):
        random, n = np.random.default_rng(self.seed), self.size
        self.mean, self.trend = random.normal(size=n), 0.1 * random.normal(size=n)
        self.sd, self.drift, self.shared_drift, self.noise, self.shared_noise = random.uniform(
            0.2, 1, (5, n)
        )
        self.persistence, self.rate = random.uniform(0.6, 1, n), random.uniform(0.2, 0.8)
        small = np.hstack([np.eye(n), np.eye(n), np.zeros((n, 2 * n))])
        self.signal = small + 0.2 * random.normal(size=(n, 4 * n))  # Types, actions, and peers'.
        self.contract = 0.4 * random.normal(size=(1, 4 * n))  # Estimates, signals, and peers'.
        self.reading = 0.5 * random.normal(size=(n, 2 * n))  # Signals, and peers'.
        width = 1 + 2 * (3 * n + 1)  # 1, then types, pay, actions and signals, and peers'.
        self.terms = 0.35 * random.normal(size=(3, 3, width))  # Both costs, and an outcome.
        self.signs = np.array([[1, 1, -1], [1, 1, -0.2], [1, -1, 1]])

    def tables(self):
        """The arguments of `inducement.from_formulas`."""
        types, signals, actions = (each[: self.size] for each in (TYPES, SIGNALS, ACTIONS))
        parameters = {}  # Unlike numbers in formulas, these let all games share their programs.

        def weighted(weights, names):
            labels = [f"p{len(parameters) + i}" for i in range(len(names))]
            parameters.update(zip(labels, map(float, weights), strict=True))
            return " + ".join(map("{}*{}".format, labels, names))

        variables = ["1", *_and_peers(*types, "pay", *actions, *signals)]
        costs = [
            weighted(signs, [f"({weighted(row, variables)})^2" for row in rows])
            for signs, rows in zip(self.signs, self.terms, strict=True)
        ]
        of = {x: weighted(self.reading[i], _and_peers(*signals)) for i, x in enumerate(types)}
        return {
            "parameters": parameters,
            "horizon": HORIZON,
            "history": HISTORY,
            "peers": {"count": self.count},
            "types": {
                name: {
                    "mean": self.mean[i],
                    "sd": self.sd[i],
                    "trend": self.trend[i],
                    "persistence": self.persistence[i],
                    "drift_sd": self.drift[i],
                    "common_drift_sd": self.shared_drift[i],
                }
                for i, name in enumerate(types)
            },
            "signals": {
                name: {
                    "value": weighted(self.signal[i], _and_peers(*types, *actions)),
                    "noise_sd": self.noise[i],
                    "common_sd": self.shared_noise[i],
                }
                for i, name in enumerate(signals)
            },
            "principal": {
                "actions": ["pay"],
                "cost": costs[0],
                "discount": 0.9,
                "contract": {"pay": weighted(self.contract[0], _and_peers(*types, *signals))},
                "rules": {"rule": {"kind": "smoothing", "rate": self.rate, "of": of}},
            },
            "agent": {
                "actions": list(actions),
                "cost": " + ".join([costs[1], *(f"{name}^2" for name in actions)]),
            },
            "outcomes": {"extra": costs[2]},
        }

    def round(self, t):
        """The costs `[agents, costs, X, X]`, next state and signals, on X = (S, v, e)."""
        count, n = self.count, self.size
        unit = np.eye(1 + (5 * count + 2) * n)
        one, blocks = unit[:1], unit[1:].reshape(-1, n, len(unit))
        theta, estimate, action, noise, drift = blocks[:-2].reshape(5, count, n, -1)

        def with_peers(*parts):
            own = np.concatenate(parts, axis=1)
            others = [np.delete(own, i, axis=0).mean(axis=0) for i in range(count)]
            return np.concatenate([own, others], axis=1)

        signal = self.signal @ with_peers(theta, action) + self.noise[:, None] * noise
        signal += self.shared_noise[:, None] * blocks[-2]
        pay = self.contract @ with_peers(estimate, signal)
        x = np.concatenate([[one] * count, with_peers(theta, pay, action, signal)], axis=1)
        sums = np.einsum("ckx,ixj->ickj", self.terms, x)
        costs = np.einsum("ck,ickj,ickl->icjl", self.signs, sums, sums)
        costs[:, 1] += action.mT @ action
        path, trend = (self.mean + t * self.trend)[:, None] * one, self.trend[:, None] * one
        theta = path + trend + self.persistence[:, None] * (theta - path)
        theta += self.drift[:, None] * drift + self.shared_drift[:, None] * blocks[-1]
        estimate = (1 - self.rate) * estimate + self.rate * self.reading @ with_peers(signal)
        return costs, np.vstack([one, *theta, *(estimate + trend)]), np.vstack(signal)

    @property
    def states(self):
        return 1 + 2 * self.count * self.size

    def own_actions(self, i):
        return self.states + i * self.size + np.arange(self.size)

    def closed(self, gain):
        """X as a matrix on (S, e), if v = gain·S."""
        shocks = (2 * self.count + 2) * self.size
        unit = np.eye(self.states + shocks)
        return np.vstack([unit[: self.states], gain @ unit[: self.states], unit[self.states :]])

    def gains(self, discount, colludes=False, others=None):
        """Each round's `[every action, S]`. With `others`, only the first agent chooses."""
        size, actions = self.states, slice(self.states, self.states + self.count * self.size)
        values, gains = np.zeros((self.count, size, size)), []
        for t in reversed(range(HISTORY + HORIZON)):
            (costs, following, _), is_scored = self.round(t), t >= HISTORY
            forms = costs[:, 1] + is_scored * discount * following.T @ values @ following
            aims = [forms.sum(axis=0)] * self.count if colludes and is_scored else forms
            rows = np.vstack([aim[self.own_actions(i)] for i, aim in enumerate(aims)])
            if others is not None:
                rows[self.size :] = 0
                rows[self.size :, :size] = -others[t][self.size :]
                rows[self.size :, actions] = np.eye(len(rows))[self.size :]
            gains.append(-np.linalg.solve(rows[:, actions], rows[:, :size]))
            closed = self.closed(gains[-1])[:, :size]
            values = closed.T @ forms @ closed
        return gains[::-1]

    def costs(self, gains, first_type=None):
        """`[scored rounds, costs]`: the first agent's expectations."""
        mean = np.r_[1, np.tile(self.mean, 2 * self.count)]
        sd = np.r_[0, np.tile(self.sd, self.count), np.zeros(self.count * self.size)]
        if first_type is not None:
            mean[1 : 1 + self.size], sd[1 : 1 + self.size] = first_type, 0
        moment, found = np.outer(mean, mean) + np.diag(sd**2), []
        for t, gain in enumerate(gains):
            (costs, following, _), closed = self.round(t), self.closed(gain)
            joint = np.eye(closed.shape[1])
            joint[: self.states, : self.states] = moment
            joint = closed @ joint @ closed.T
            found.append((costs[0] * joint).sum(axis=(1, 2)))
            moment = following @ joint @ following.T
        return np.array(found[HISTORY:])

    def signals(self, gains):
        """Every signal by round, agent and name, as a matrix on (1, first types' draws, shocks)."""
        n, shocks = self.count * self.size, (2 * self.count + 2) * self.size
        draws = np.eye(1 + n + len(gains) * shocks)
        means = np.tile(self.mean, self.count)[:, None] * draws[0]
        types = means + np.tile(self.sd, self.count)[:, None] * draws[1 : 1 + n]
        state, found = np.vstack([draws[0], types, means]), []
        for t, (gain, own) in enumerate(
            zip(gains, np.split(draws[1 + n :], len(gains)), strict=True)
        ):
            played, (_, following, signals) = self.closed(gain) @ np.r_[state, own], self.round(t)
            state = following @ played
            found.append(signals @ played)
        return np.vstack(found)

    def figures(self, gains, discount, first_type=None):
        """As in an audit's row."""
        own, myopic = (self.costs(each, first_type) for each in (gains, self.gains(0.0)))
        rounds = np.arange(HORIZON)
        return {
            "principal_cost": np.average(own[:, 0], weights=0.9**rounds),
            "agent_cost": own[:, 1].mean(),
            "extra": own[:, 2].mean(),
            "agent_gain": np.average((myopic - own)[:, 1], weights=discount**rounds),
        }
