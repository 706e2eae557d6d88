"""Metrics, ROC analysis, agreement, resampling and their plots."""
