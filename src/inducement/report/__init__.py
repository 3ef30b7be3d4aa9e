"""Terminal tables, figures and HTML, from plain tables."""
