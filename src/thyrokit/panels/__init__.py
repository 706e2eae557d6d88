"""Blood tests: from columns to a pattern, a comment and an opinion."""
