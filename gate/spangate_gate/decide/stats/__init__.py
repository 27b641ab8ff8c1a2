"""The statistics behind a verdict, as pure functions of paired score differences.

A difference is the candidate's score minus the reference's on one case, so it lies in [-1, 1].
Every `alpha` is a one-sided error rate.
"""
