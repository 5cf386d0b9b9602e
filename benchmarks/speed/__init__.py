"""Every feature's speed, through the interfaces that users call: ``python -m benchmarks.speed``."""
