"""Fit the points of every bin together.

A smooth model is fitted first, on many narrow cells of each column. The card is then the table of
few bins that comes closest to it. Cuts that follow a smooth curve follow little noise.
"""
