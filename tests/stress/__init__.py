"""Seeded hard problems, and a judge that shares no code with the certificate."""
