"""The one answer and its one judge. Nothing here imports a solver."""
