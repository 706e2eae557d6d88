"""The reproduced papers, and the recipes of the shipped models."""
