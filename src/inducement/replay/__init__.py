"""Running a rule over a log of real rounds. `next` and `fit` both start from this."""
