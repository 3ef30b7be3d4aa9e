"""A sweep as sentences, tables, figures and a progress bar."""
