"""Holds JSON to the limit on nesting, which the decoders would each draw in a different place."""

import re

import numpy as np

from . import limits

SHORTEST_TOO_DEEP = 2 * limits.NESTING
JSON_STRING = re.compile(rb'"(?:[^"\\]++|\\.?)*+"?', re.DOTALL)

_STEPS = np.zeros(256, np.int8)
_STEPS[list(b"[{")], _STEPS[list(b"]}")] = 1, -1


def is_too_deep(json: bytes) -> bool:
    if _count_openings(json) <= limits.NESTING:
        return False
    structure = np.frombuffer(JSON_STRING.sub(b"", json), np.uint8)
    return bool(_STEPS[structure].cumsum(dtype=np.int32).max(initial=0) > limits.NESTING)


def _count_openings(json: bytes) -> int:
    if len(json) < 4096:  # where NumPy's call costs more than it saves
        return json.count(b"[") + json.count(b"{")
    return int(np.count_nonzero(np.frombuffer(json, np.uint8) | 32 == ord("{")))  # `[` differs by that one bit
