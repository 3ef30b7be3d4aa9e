"""An audit by brute force, which shares no code or method with the engine.

Every quantity is written out as a linear function of all shocks and all actions. The best response
is then one large least-squares problem, in which an action may depend on any shock already seen.
"""

import numpy as np
from scipy.linalg import sqrtm


def _root(covariance):
    return sqrtm(covariance).real


class BruteForce:
    """`settings` are keywords of `from_matrices` with a given slope; `rule` is a scenario entry."""

    def __init__(self, settings, rule):
        self.s, self.rule = settings, rule
        self.history = settings.get("history", 0)
        self.rounds = settings["horizon"] + self.history
        self.k, self.m = settings["signal_by_action"].shape
        self.n, self.p = len(settings["prior_mean"]), settings["principal_actions"]
        self.trend = settings.get("trend", np.zeros(self.n))
        forms = [settings["principal_cost"], settings["agent_cost"]]
        self.forms = [(f + f.T) / 2 for f in (*forms, *settings.get("outcomes", {}).values())]
        self.shocks = 1 + self.n + self.rounds * (self.k + self.n)
        self.basis = np.eye(self.shocks + self.rounds * self.m)

    def x(self, one, theta, offset, action, noise):
        s = self.s
        signal = np.outer(s["signal_constant"], one) + s["signal_by_type"] @ theta
        signal = signal + s["signal_by_action"] @ action + noise
        action = action + np.zeros(len(one))
        return np.vstack([one, theta, offset + s["slope"] @ signal, action, signal])

    def minimiser(self, form, x_of, size):
        """The choice that minimises the form, where x_of(choice) is affine in the choice."""
        base = x_of(np.zeros((size, 1)))
        moves = np.column_stack([(x_of(e[:, None]) - base)[:, 0] for e in np.eye(size)])
        return -np.linalg.solve(moves.T @ form @ moves, moves.T @ form @ base)

    def myopic(self, one, theta, offset):
        return self.minimiser(self.forms[1], lambda v: self.x(one, theta, offset, v, 0), self.m)

    def honest_x(self, one, theta, offset):
        offset = offset + np.zeros(len(one))
        return self.x(one, theta, offset, self.myopic(one, theta, offset), 0)

    def offset(self, one, estimate):
        if "offset" in self.s:
            return self.s["offset"] @ np.vstack([one, estimate])
        return self.minimiser(self.forms[0], lambda a: self.honest_x(one, estimate, a), self.p)

    def play(self, known_type=False, pose=None, until=0):
        """x in each round. Each action is myopic (or posed) plus a free variable."""
        s, n, k, rule, one = self.s, self.n, self.k, self.rule, self.basis[0]
        rho, trend = np.diag(s["persistence"]), np.outer(self.trend, one)
        path = np.outer(s["prior_mean"], one)
        theta = path + _root(s["prior_covariance"]) @ self.basis[1 : 1 + n]
        loading = self.honest_x(np.zeros(n), np.eye(n), np.zeros((self.p, n)))[-k:]
        prior, noise_covariance = s["prior_covariance"], s["noise_covariance"]
        whiten = np.linalg.inv(_root(noise_covariance))
        reader = _root(prior) @ np.linalg.pinv(whiten @ loading @ _root(prior)) @ whiten
        weights = rule.get("weights") or [1 / rule.get("size", 1)] * rule.get("size", 1)
        mean, covariance, published, queued, window = path, prior, path, path, [path] * len(weights)
        played = []
        for t in range(1, self.rounds + 1):
            shock = self.basis[1 + n + (t - 1) * (k + n) :]
            offset = self.offset(one, theta if known_type else published)
            shown = np.outer(pose, one) if self.history < t <= self.history + until else theta
            action = self.myopic(one, shown, offset)
            action = action + self.basis[self.shocks + (t - 1) * self.m :][: self.m]
            played.append(self.x(one, theta, offset, action, _root(noise_covariance) @ shock[:k]))
            signal = played[-1][-k:]
            reading = path + reader @ (signal - self.honest_x(one, path, offset)[-k:])
            if "of" in rule:  # The first type is read from the last signal.
                reading[0] = signal[-1]
            spread = loading @ covariance @ loading.T + noise_covariance
            gain = covariance @ loading.T @ np.linalg.inv(spread)
            mean = mean + gain @ (signal - self.honest_x(one, mean, offset)[-k:])
            covariance = rho @ (covariance - gain @ loading @ covariance) @ rho
            covariance = covariance + s["drift_covariance"]
            mean = path + trend + rho @ (mean - path)
            drift = _root(s["drift_covariance"]) @ shock[k : k + n]
            theta = path + trend + rho @ (theta - path) + drift
            path, published, queued = path + trend, published + trend, queued + trend
            window = [each + trend for each in (*window[1:], reading)]
            kind, due = rule["kind"], t % rule.get("every", 1) == 0
            if kind == "smoothing":
                published = (1 - rule["rate"]) * published + rule["rate"] * window[-1]
            elif kind == "window" and due:
                published = sum(w * each for w, each in zip(weights, window, strict=True))
            elif kind == "lagged" and due:
                published, queued = queued, mean
            elif (
                (kind in ("bayes", "periodic") and due)
                or (kind == "etc" and t == rule["explore"])
                or (kind == "doubling" and t.bit_count() == 1)
            ):
                published = mean
        return np.array(played[self.history :])

    def best_pushes(self, played, discount):
        """Each free variable as a function of the shocks; None if the cost has no minimum."""
        cost = sum(discount**t * x.T @ self.forms[1] @ x for t, x in enumerate(played))
        pushes = np.zeros((self.rounds * self.m, self.shocks))
        for shock in range(self.shocks):
            seen_from = 0 if shock <= self.n else 1 + (shock - 1 - self.n) // (self.k + self.n)
            first = max(seen_from, self.history) * self.m
            free = slice(self.shocks + first, None)
            if cost[free, free].size:
                if np.linalg.eigvalsh(cost[free, free])[0] <= 0:
                    return None
                pushes[first:, shock] = -np.linalg.solve(cost[free, free], cost[free, shock])
        return pushes

    def on_shocks(self, played, pushes=None):
        own, free = played[..., : self.shocks], played[..., self.shocks :]
        return own if pushes is None else own + free @ pushes

    def costs(self, played, pushes=None):
        """Each cost's expectation in each scored round."""
        x = self.on_shocks(played, pushes)
        return np.einsum("tis,fij,tjs->ft", x, np.array(self.forms), x)

    def audit(self, strategy):
        """The figures of one row, or None if the agent's gain is unbounded."""
        honest, discount = self.play(), strategy.get("discount", 1)
        if strategy["kind"] == "forward-looking":
            pushes = self.best_pushes(honest, discount)
            if pushes is None:
                return None
            costs = self.costs(honest, pushes)
        else:
            pose = list(strategy.get("pose_as", {}).values())
            costs = self.costs(self.play(pose=pose, until=strategy.get("until", 0)))
        rounds = np.arange(costs.shape[1])
        hers, known = self.s.get("principal_discount", 1) ** rounds, self.costs(self.play(True))
        return {
            "principal_cost": np.average(costs[0], weights=hers),
            "agent_cost": costs[1].mean(),
            "regret": hers @ (costs[0] - known[0]),
            "agent_gain": np.average(self.costs(honest)[1] - costs[1], weights=discount**rounds),
            **dict(zip(self.s.get("outcomes", {}), costs[2:].mean(axis=1), strict=True)),
        }
