"""Algorithm 1: the loop, its labellers and their state."""
