"""The search for a menu of linear rules, among which each agent picks at the start."""
