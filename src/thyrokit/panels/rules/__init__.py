"""From measured panels to patterns, comments and urgency, by the rules in data/rules."""
