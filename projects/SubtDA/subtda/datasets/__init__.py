"""Data sets for mmengine, and the bank of source instances."""
