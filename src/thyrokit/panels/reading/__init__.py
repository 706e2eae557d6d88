"""From a wide table's cells to values and context."""
