"""Fitted models as plain arrays and the NumPy code that runs them.

Each module here defines one dataclass, a subclass of `Predictor`. The module's name is the kind under which
the model file stores it, and the dataclass's fields are what is stored: renaming either changes the format.
"""

from abc import ABC, abstractmethod

import numpy as np


class Predictor(ABC):
    @abstractmethod
    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        """One row of class probabilities for each row of numbers. NaN is a missing value."""
