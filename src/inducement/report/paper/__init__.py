"""The sentences, tables and figures of `paper`."""
