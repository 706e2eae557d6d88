"""Ultrasound findings: guidelines, probabilities and report text."""
