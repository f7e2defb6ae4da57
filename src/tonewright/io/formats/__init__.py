"""One reader for each family of input files, and the containers that they share."""
