"""What the LiDAR and camera halves of darkped share."""

__version__ = '0.1.0'
