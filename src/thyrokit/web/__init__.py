"""The pages and the HTTP service: parse, call, present."""
