"""Small-matrix algebra and the Riccati, moment and Kalman steps. Knows nothing of games."""
