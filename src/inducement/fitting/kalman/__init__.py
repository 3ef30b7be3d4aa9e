"""The exact engine, for quadratic games: a Kalman filter gives the likelihood."""
