"""Average precision of pedestrian boxes."""
