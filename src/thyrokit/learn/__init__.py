"""The papers' methods, and a stack of them with boosted trees, as scikit-learn estimators."""

from thyrokit.learn.auto import AutoClassifier
from thyrokit.learn.bayes_net import BayesNetClassifier
from thyrokit.learn.boosting import AdaBoostM1Classifier
from thyrokit.learn.forest import ForestClassifier
from thyrokit.learn.linear import LogisticClassifier, SupportVectorClassifier
from thyrokit.learn.minimum_risk import MinimumRiskClassifier
from thyrokit.learn.naive_bayes import NaiveBayesClassifier
from thyrokit.learn.neighbours import NearestNeighbourClassifier
from thyrokit.learn.network import NetworkSelector, RpropClassifier, RpropSearch
from thyrokit.learn.neuro_fuzzy import HedgeSelector, NeuroFuzzyClassifier, NeuroFuzzySearch

__all__ = [
    "AdaBoostM1Classifier",
    "AutoClassifier",
    "BayesNetClassifier",
    "ForestClassifier",
    "HedgeSelector",
    "LogisticClassifier",
    "MinimumRiskClassifier",
    "NaiveBayesClassifier",
    "NearestNeighbourClassifier",
    "NetworkSelector",
    "NeuroFuzzyClassifier",
    "NeuroFuzzySearch",
    "RpropClassifier",
    "RpropSearch",
    "SupportVectorClassifier",
]
