"""The encoders and metadata behind `writing`."""
