"""Tiled distances and kernel products, scaling, vector maths and threads."""
