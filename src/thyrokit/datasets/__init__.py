"""Download, verify and parse the public data."""
