"""Merging exposure brackets into radiance."""
