"""Logarithms and exponentials that are taken for every link. The C library's cost more than the rest of a pass."""

import math

import numpy as np

from ..native.kernel import inline

_MANTISSA_BITS, _BIAS = 23, 127
_LN_2, _LOG2_E = np.float32(math.log(2)), np.float32(1 / math.log(2))
_MOST_HALVINGS = np.float32(40)
# From x to x**4, of the polynomials that meet log(1 + x) and 2**-x - 1 at five Chebyshev points from 0 to 1.
_LOG = tuple(np.array([0.9974031, -0.4693651, 0.2205686, -0.0554593], np.float32))
_EXP2 = tuple(np.array([-0.6930844, 0.2395285, -0.0532861, 0.0068420], np.float32))


@inline
def horizons(from_ns: int, to_ns: int, per_ns: float) -> np.float32:
    """The time between two moments, or 0 if they came out of order. In floats, which cannot overflow."""
    return np.float32(max(float(to_ns) - float(from_ns), 0.0) * per_ns)


@inline
def fading(lifetimes: np.float32) -> np.float32:
    """`exp(-lifetimes)` to five digits, and exactly 1 at 0."""
    halvings = min(np.float32(lifetimes) * _LOG2_E, _MOST_HALVINGS)
    whole = np.int32(halvings)
    x = halvings - np.float32(whole)
    power = np.int32(_BIAS - whole << _MANTISSA_BITS).view(np.float32)
    faded: np.float32 = power * (np.float32(1) + x * ((_EXP2[0] + x * _EXP2[1]) + x * x * (_EXP2[2] + x * _EXP2[3])))
    return faded


@inline
def rough_log(value: np.float32) -> np.float32:
    """To within 0.0002, of a positive value."""
    bits = np.float32(value).view(np.int32)
    x = np.int32(bits & (1 << _MANTISSA_BITS) - 1 | _BIAS << _MANTISSA_BITS).view(np.float32) - np.float32(1)
    whole = np.float32((bits >> _MANTISSA_BITS) - _BIAS)
    logarithm: np.float32 = whole * _LN_2 + x * ((_LOG[0] + x * _LOG[1]) + x * x * (_LOG[2] + x * _LOG[3]))
    return logarithm
