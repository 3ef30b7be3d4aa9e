"""Gymnasium environments for both seats. They need the `gym` extra."""

from inducement.spec.errors import import_extra

gymnasium = import_extra("gymnasium", "gym", "inducement.envs")

from inducement.envs.agent_seat import AgentEnv  # noqa: E402
from inducement.envs.principal_seat import PrincipalEnv  # noqa: E402

__all__ = ["AgentEnv", "PrincipalEnv"]

gymnasium.register("inducement/Agent-v0", "inducement.envs:AgentEnv")
gymnasium.register("inducement/Principal-v0", "inducement.envs:PrincipalEnv")
