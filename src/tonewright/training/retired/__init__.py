"""The generators of version 1 and 2 recipes, kept so that their checkpoints resume and export."""
