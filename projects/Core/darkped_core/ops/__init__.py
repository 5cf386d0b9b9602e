"""Operators that take whole batches on any device and need no compiler.

A box is ``(x, y, z, dx, dy, dz, yaw)``: its centre, its size along its own axes, and the angle
from +x toward +y, in metres and radians. ``boxes`` also takes numpy arrays, without torch.
"""
