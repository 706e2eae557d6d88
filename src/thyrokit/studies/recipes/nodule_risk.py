"""The shipped risk model for nodules: the literature's figures, updated on the cohort of Buda et al."""

from pathlib import Path

from thyrokit.errors import InputError
from thyrokit.nodules.fitting import fit, literature_model
from thyrokit.nodules.risk import SHIPPED
from thyrokit.studies.nodule_outcomes import public_cohort_file, read_cohort


def build(path: Path | None) -> Path:
    source = public_cohort_file()
    if source is None:
        raise InputError(
            "This needs nodules/biopsied-nodules.csv in the folder that THYROKIT_DATA names. "
            "docs/models/nodule-risk.md describes the file."
        )
    cohort = read_cohort(source)
    fitted_on = f"{cohort.describe()} (Buda et al. 2019, Radiology 292:695)"
    fit(cohort.design, cohort.malignant, literature_model(), fitted_on).save(path or SHIPPED)
    return path or SHIPPED
