"""The solver of last resort: simulation, after a search if the agent looks ahead."""

import dataclasses
from collections.abc import Sequence

from inducement.model.game import Game
from inducement.model.myopic import myopic_agent, pairing_of
from inducement.model.names import PRINCIPAL
from inducement.model.players import Agent, Principal
from inducement.model.tally import discounts_for
from inducement.numerics.arrays import Array
from inducement.numerics.machine import cores, in_threads
from inducement.simulate.simulation import Simulation, simulate
from inducement.solvers.interface import Evaluation, Job, KnownTypeCost, Match, Solver
from inducement.solvers.sampled import mean_and_stderr, needs_equivalents, sampled_evaluation
from inducement.solvers.search.contest import search
from inducement.spec.errors import UnboundedGainError, located


class SearchSolver(Solver):
    """What a search finds is scored on fresh runs, so its gain is a lower bound on the best."""

    def method_for(self, match: Match) -> str:
        return "simulated" if match.discount is None else "searched"

    def obstacle(self, game: Game, match: Match) -> None:
        return None

    def best_response(self, job: Job, principal: Principal, discount: Array) -> Agent:
        return self._found(job, Match(principal, discount=float(discount)))

    def known_type_cost(self, job: Job) -> KnownTypeCost:
        sampling = dataclasses.replace(job.sampling, curves=False, paths=0)
        tally = simulate(job.game, [], discounts_for(job.game, []), sampling).known_type.tally
        return KnownTypeCost(*mean_and_stderr(tally.sums[PRINCIPAL] / tally.mass[PRINCIPAL]))

    def evaluate(self, job: Job, matches: Sequence[Match]) -> list[Evaluation]:
        game, threads = job.game, job.sampling.threads or cores()
        threads = threads if any(match.needs_best_response for match in matches) else 1
        agents = list(in_threads(lambda match: self._agent(job, match), matches, threads))
        # Every gain is measured from myopic play under the same rule, on the same draws.
        principals = {id(match.principal): match.principal for match in matches}
        pairings = {
            (key, 0): pairing_of(game, principal, myopic_agent(game, principal), is_myopic=True)
            for key, principal in principals.items()
        }
        for match, agent in zip(matches, agents, strict=True):
            if agent is not None:
                pairings[id(match.principal), id(agent)] = pairing_of(game, match.principal, agent)
        weighed = {id(match.principal) for match in matches if needs_equivalents(job, match)}
        risky = [i for i, (principal, _) in enumerate(pairings) if principal in weighed]
        simulation = self._simulation(job, list(pairings.values()), risky)
        samples = dict(zip(pairings, simulation.samples, strict=True))

        def evaluation(match: Match, agent: Agent | None) -> Evaluation:
            method = self.method_for(match)
            if agent is None and not match.is_myopic:
                return Evaluation(method)
            own, myopic = (
                samples[id(match.principal), key] for key in (id(agent) if agent else 0, 0)
            )
            played = match._replace(agent=agent)
            result = sampled_evaluation(method, job, played, simulation, own, myopic)
            return dataclasses.replace(result, found=agent if method == "searched" else None)

        return list(map(evaluation, matches, agents))

    def _agent(self, job: Job, match: Match) -> Agent | None:
        """None for myopic play, and for a gain without bound."""
        if not match.needs_best_response:
            return match.agent
        try:
            with located(match.label):
                return self._found(job, match)
        except UnboundedGainError:
            return None

    def _found(self, job: Job, match: Match) -> Agent:
        def progress(stage: str) -> None:
            if job.accuracy.progress:
                job.accuracy.progress(f"Searching for the best play in {match.label}: {stage}")

        assert match.discount is not None
        return search(job.game, match.principal, match.discount, job.sampling.seed, progress)

    def _simulation(self, job: Job, pairings: list, risky: list[int]) -> Simulation:
        sampling = dataclasses.replace(job.sampling, curves=job.wants_curves)
        discounts = discounts_for(job.game, job.patiences)
        return simulate(job.game, pairings, discounts, sampling, risky=risky)
