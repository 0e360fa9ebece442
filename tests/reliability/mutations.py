"""Seeded damage to text, to JSON and to arrays."""

import copy
import re

import numpy as np

NUMBERS = [
    0,
    1,
    -1,
    2,
    3,
    1000,
    2**31 - 1,
    2**31,
    2**63,
    10**400,
    0.5,
    1e-320,
    1e154,
    1e308,
    -1e308,
]
WORDS = [
    *(str(number).encode() for number in NUMBERS),
    *b"""nan inf -inf 1e999 0x10 1_0 1e + - . : :: , ; | " "" ' # % $ (1) 1,5 1.000,5 NA x y SV
    0000-00-00 9999-12-31 31/02/2024 2024-01-01T25:61 2024-01-01T00:00+99:99 precomputed""".split(),
    *(text.encode() for text in ("٣", "²", "\ufeff", "\u2028", "\xa0", "\x85", "9" * 5000)),
    *(b"", b" ", b"\t", b"\n", b"\r", b"\r\n", b"\n\n", b"\0", b"\x1f", b"\xff", b"\xff\xfe"),
]


def mutate_text(dice, text):
    for _ in range(dice.pick(1, 1, 2, 5)):
        parts = re.split(dice.pick(rb"([\s:,;])", rb"([\s:,;])", rb"(?<=\n)", rb"(?s)(?<=.)"), text)
        at, other = dice.rng.integers(len(parts), size=2)
        word = dice.pick(*WORDS)
        if dice.one_in(12):
            parts = parts[:at]
        elif dice.one_in(12):
            parts = [word if part == parts[at] else part for part in parts]
        else:
            parts[at] = dice.pick(word, word, word + parts[at], b"", parts[other], parts[at] * 3)
        text = b"".join(parts)
    return text


def mutate_json(dice, tree):
    """Change, drop or repeat one value, in place."""
    places = list(_places(tree))
    (parent, key), (donor, donor_key) = dice.pick(*places), dice.pick(*places)
    if dice.one_in(8):
        del parent[key]
    elif isinstance(parent, list) and dice.one_in(4):
        parent.append(copy.deepcopy(parent[key]))
    elif type(parent[key]) in (int, float) and not dice.one_in(4):
        parent[key] = dice.pick(*NUMBERS)
    else:
        wrong = dice.pick(None, True, "", "x", [], {}, [[]], {"float": "nan"}, *NUMBERS[:3])
        parent[key] = dice.pick(wrong, copy.deepcopy(donor[donor_key]))


def _places(tree):
    for key, value in tree.items() if isinstance(tree, dict) else enumerate(tree[:4]):
        yield tree, key
        if isinstance(value, dict | list):
            yield from _places(value)


def mutate_arrays(dice, arrays):
    """Change one array's shape, type or values, or drop it, in place."""
    name = dice.pick(*sorted(arrays))
    array = arrays[name] = np.array(arrays[name], ndmin=1)
    if dice.one_in(12):
        del arrays[name]
    elif dice.one_in(3) or not array.size:
        other = arrays[dice.pick(*sorted(arrays))]
        shapes = array[:0], array[1:], array[..., :-1], array[None], array.T, array[::-1]
        arrays[name] = dice.pick(*shapes, np.concatenate([array, array]), array != 0, other)
    else:
        values = [0, 1, -1, -2, 2, array.max(), len(array), 2**31 - 1, -(2**31), 2**62]
        values += [np.nan, np.inf, 1e308, -1e308, 1e-320] * (array.dtype.kind == "f")
        where = slice(None) if dice.one_in(4) else dice.rng.integers(array.size)
        array.reshape(-1)[where] = np.array(dice.pick(*values)).astype(array.dtype)
