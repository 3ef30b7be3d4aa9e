"""The exact fit of a game with peers, in which the members of a group share their shocks.

`panel` lays a log out by group, `moments` gives each group's mean and covariance, and `covariance`
does their algebra. `likelihood` joins those, `search` maximises it, `gaming` tests the discount,
and `engine` answers the common interface.
"""
