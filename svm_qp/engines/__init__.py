"""Solvers that use the structure of the SVM. Nothing here imports cvxpy."""
