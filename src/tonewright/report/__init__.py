"""Comparing renditions of a folder of scenes: the scores, the report and the blind study."""
