"""How the shipped models are made.

Each module has `build(path: Path | None) -> Path`, which trains one model and writes it to `path`, or over
the shipped file. `thyrokit rebuild` finds the modules by listing this package.
"""
