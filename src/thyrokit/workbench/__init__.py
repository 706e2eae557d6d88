"""Compare, train and predict on any labelled table."""
