"""The one-round game: its optima, its contracts and the information rent."""
