"""The two ways to a certified answer: `solve` and `fit`."""
