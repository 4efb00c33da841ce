"""Curve maths in pure numpy: smoothing, thinning and bands."""
