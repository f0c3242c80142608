"""What both routes share: row reduction and the exact finish."""
