"""Gain maps: second pictures that say how much brighter the HDR is than the ordinary one."""
