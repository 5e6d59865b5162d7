"""Columns of DNA, RNA or protein strings: knowing one, and the substrings that it is counted by."""

import math
import re
from collections import Counter

import numpy as np

from widemargin.kernels.spectrum import substrings
from widemargin.table.cells import Cells
from widemargin.table.spelling import GAP_MARKS

SHORTEST_USUAL = 20  # letters, in the median row of a column that is recognised
FEWEST_DISTINCT = 20
RARITY = 30  # by chance, a given substring is to be in one row of about this many
MOST_SUBSTRINGS = 100_000
# A motif is a small part of its row, and at unit length a few numeric columns would drown it.
SEQUENCE_SCALE = 0.25
SAMPLE_ROWS = 1000

_NUCLEOTIDES = re.compile(r"[ACGTURYKMSWBDHVNX]+")
_AMINO_ACIDS = re.compile(r"[ACDEFGHIKLMNPQRSTVWYX]+\*?")
_LAYOUT, _MASK = re.compile(r"[\s.-]+"), re.compile(r"N{4,}|X{4,}")


def are_sequences(cells: Cells) -> bool:
    """Whether the texts are varied and long, and nine in ten are of one of those alphabets."""
    texts = _sample(cells)
    is_varied = len(texts) >= FEWEST_DISTINCT or len(texts) > max(1, len(cells) / 2)
    if not is_varied or np.median(list(map(len, texts))) < SHORTEST_USUAL:
        return False
    matches = (_NUCLEOTIDES.fullmatch(text) or _AMINO_ACIDS.fullmatch(text) for text in texts)
    return sum(map(bool, matches)) >= 0.9 * len(texts)


def substring_length(cells: Cells) -> int:
    """So long that a motif stands out from chance, and no longer: 6 for 100 bases."""
    texts = list(filter(None, _sample(cells))) or [" "]
    counts = np.array(list(Counter("".join(texts)).values()))
    letters = max(2.0, counts.sum() ** 2 / (counts @ counts))  # as if they were equally common
    length = float(np.median(list(map(len, texts))))
    wanted = math.ceil(math.log(RARITY * length, letters))
    return max(1, min(wanted, int(math.log(MOST_SUBSTRINGS, letters)), math.ceil(length / 2)))


def substrings_in(k: int, text: str) -> list[str]:
    return [] if text.lower() in GAP_MARKS else substrings(k, _letters(text))


def _letters(text: str) -> str:
    """In capitals, without spaces or an alignment's gaps, and with a masked run as one X."""
    letters = _MASK.sub("X", _LAYOUT.sub("", text).upper())
    return letters.replace("U", "T") if _NUCLEOTIDES.fullmatch(letters) else letters


def _sample(cells: Cells) -> list[str]:
    texts = sorted(text for text, is_gap in zip(cells.texts, cells.gaps, strict=True) if not is_gap)
    return [_letters(text) for text in texts[:: len(texts) // SAMPLE_ROWS + 1]]
