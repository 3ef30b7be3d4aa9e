"""How the agent plays."""

from inducement.strategies.forward_looking import Colluding, ForwardLooking
from inducement.strategies.simple import Mimic, Myopic

__all__ = ["Colluding", "ForwardLooking", "Mimic", "Myopic"]
