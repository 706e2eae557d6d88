"""The learned second opinion."""
