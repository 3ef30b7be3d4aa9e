"""Each job as someone would do it without Inducement. Nothing here imports it."""
