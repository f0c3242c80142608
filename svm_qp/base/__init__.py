"""The ground floor: checked input, rows in blocks, kernel values, threads and errors."""
