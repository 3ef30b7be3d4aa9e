"""The sentences, tables and figures of `next`."""
