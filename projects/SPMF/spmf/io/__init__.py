"""Images, videos, their labels and detections; without torch."""
