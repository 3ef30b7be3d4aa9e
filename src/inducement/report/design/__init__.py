"""The sentences, tables and figures of `design`."""
