"""Mapping files to files: what each output is called, and when it may be replaced."""
