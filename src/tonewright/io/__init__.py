"""Image files. Nothing outside this package knows a file format."""
