"""How the agent plays."""

from inducement.strategies.forward_looking import ForwardLooking
from inducement.strategies.simple import Mimic, Myopic

__all__ = ["ForwardLooking", "Mimic", "Myopic"]
