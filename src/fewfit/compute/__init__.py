"""Tiled distances and kernel products, scaling, vector maths and threads."""

from fewfit.compute import jit

jit.kernel = jit.compiled  # type: ignore[attr-defined]
