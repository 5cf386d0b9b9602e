"""A seeded LiDAR simulator: roads, mines, rooms and yards, with people in them."""
