import pytest

import thyrokit


@pytest.fixture(scope="session")
def panel():
    """Interprets one panel. Intervals are TSH 0.4-4.0, FT4 12-22 and FT3 3-6.5 unless `bare` or `lab` is given."""

    def interpret(bare=False, lab=None, units=None, indices=False, **cells):
        usual = {"tsh": "0.4-4.0", "ft4": "12-22 pmol/L", "ft3": "3-6.5 pmol/L"}
        ranges = {
            f"{test}_range": text for test, text in usual.items() if test in cells and not (bare or lab)
        }
        return thyrokit.interpret(ranges | cells, lab=lab, units=units, indices=indices).row(0, named=True)

    return interpret
