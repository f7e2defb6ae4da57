"""The studio: a local page for seeing, adjusting and exporting pictures."""
