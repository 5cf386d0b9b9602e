"""Steps of a pipeline, on the keys that MMDetection's own transforms use."""
