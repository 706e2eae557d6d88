"""Results as laboratory systems send them, one at a time, gathered into panels; and the replies."""
