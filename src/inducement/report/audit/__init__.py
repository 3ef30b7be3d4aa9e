"""An audit as sentences, tables and figures."""
