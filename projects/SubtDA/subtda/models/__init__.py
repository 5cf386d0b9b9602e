"""Detectors and their losses."""
