"""Looks: a tone curve, detail and saturation, learned from ordinary photographs."""
