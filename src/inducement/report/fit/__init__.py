"""The sentences, tables and figures of `fit`."""
