"""Reading and writing scans, labels and data sets. Nothing here imports torch."""
