"""Questions that take several answers, or an answer from elsewhere."""
