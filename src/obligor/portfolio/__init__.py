"""The loan book over time: labels, vintages, roll rates and behaviour.

Each function takes a `Panel` from `read_panel`, or a path or table with that function's keywords.
"""

from obligor.portfolio.behaviour import behaviour_features, behaviour_table, define_behaviour
from obligor.portfolio.cohorts import triangle, vintages
from obligor.portfolio.collecting import collections_list
from obligor.portfolio.diagnosis import Diagnosis, diagnose
from obligor.portfolio.flows import delinquency, monthly, roll_rates
from obligor.portfolio.labelling import compare_labels, labels
from obligor.portfolio.originations import origination_mix, originations
from obligor.portfolio.panel import Panel
from obligor.portfolio.predictions import predicted_against_actual
from obligor.portfolio.projection import Projection, project_losses
from obligor.portfolio.reading import read_panel
from obligor.portfolio.review import Review

__all__ = [
    "Diagnosis",
    "Panel",
    "Projection",
    "Review",
    "behaviour_features",
    "behaviour_table",
    "collections_list",
    "compare_labels",
    "define_behaviour",
    "delinquency",
    "diagnose",
    "labels",
    "monthly",
    "origination_mix",
    "originations",
    "predicted_against_actual",
    "project_losses",
    "read_panel",
    "roll_rates",
    "triangle",
    "vintages",
]
