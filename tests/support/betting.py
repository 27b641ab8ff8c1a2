"""The betting test's evidence after the last pair, as the published vectors give it."""

import numpy as np

from spangate_gate.decide.stats import sequential


def log_e_above(differences, x):
    path = sequential.log_e_above(differences, x)
    return path[-1] if len(path) else 0


def log_e_below(differences, x):
    return log_e_above(np.negative(differences), -x)
