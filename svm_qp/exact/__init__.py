"""What both routes share: conditioning, row reduction and the exact finish."""
