"""Steps of the data pipeline. They mix freely with MMDetection3D's."""
