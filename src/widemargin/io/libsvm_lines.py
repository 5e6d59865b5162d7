"""Compiled loops over the lines of LIBSVM text: `label index:value index:value ...`.

A line of data has one label. A line of a model file has several coefficients in its place.
"""

import math

import numpy as np

from widemargin.io.decimals import parse_float, parse_whole, put_float, put_whole
from widemargin.native.jit import compiled, helper

MAX_INDEX = 2**28

BAD_LABEL, FEW_LABELS, BAD_PAIR, BAD_VALUE, LARGE_INDEX, LOW_INDEX, DISORDER = range(1, 8)

_SPACE, _TAB, _LF, _CR, _HASH, _COLON, _Q, _I, _D = b" \t\n\r#:qid"


@helper
def _ends_token(byte: int) -> bool:
    return (byte == _SPACE) | (byte == _TAB) | _ends_line(byte) | (byte == _HASH)


@helper
def _ends_line(byte: int) -> bool:
    return (byte == _LF) | (byte == _CR)


@helper
def _is_query_id(text: np.ndarray, at: int) -> bool:
    return text[at] == _Q and text[at + 1] == _I and text[at + 2] == _D and text[at + 3] == _COLON


@compiled
def parse_lines(
    text: np.ndarray,
    n_labels: int,
    lowest: int,
    highest: int,
    labels: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    row_ends: np.ndarray,
    unsure: np.ndarray,
) -> tuple[int, int, int, int]:
    """Fill the arrays from whole lines. Return the rows, the unsure numbers, a fault and its place.

    The text ends in a line break. Each line has `n_labels` labels, and indices from `lowest` to
    `highest`. A row of `unsure` is a number that the caller must convert: its start, its end, and
    its place in `values`, or the complement of its place in `labels`.
    """
    at = rows = n_stored_labels = n_values = n_unsure = 0
    while at < len(text):
        line_start, line_labels, previous, blank = at, 0, -1, True
        while not _ends_line(text[at]):
            if text[at] == _SPACE or text[at] == _TAB:
                at += 1
                continue
            if text[at] == _HASH:
                while not _ends_line(text[at]):
                    at += 1
                break
            token, blank = at, False
            if _is_query_id(text, at):
                _, at = parse_whole(text, at + 4)
                if not _ends_token(text[at]):
                    return rows, n_unsure, BAD_PAIR, token
                continue
            index, at = parse_whole(text, at)
            is_pair = at > token and text[at] == _COLON
            if is_pair == (line_labels < n_labels):
                return rows, n_unsure, FEW_LABELS if is_pair else BAD_PAIR, token
            start = at + 1 if is_pair else token
            while text[start] == _SPACE or text[start] == _TAB:
                start += 1
            value, at = parse_float(text, start)
            if at == start or not _ends_token(text[at]):
                return rows, n_unsure, BAD_VALUE if is_pair else BAD_LABEL, token
            if math.isnan(value):
                unsure[n_unsure, 0], unsure[n_unsure, 1] = start, at
                unsure[n_unsure, 2] = n_values if is_pair else ~n_stored_labels
                n_unsure += 1
            if not is_pair:
                labels[n_stored_labels] = value
                n_stored_labels += 1
                line_labels += 1
                continue
            if not lowest <= index <= highest:
                return rows, n_unsure, LOW_INDEX if index < lowest else LARGE_INDEX, token
            if index <= previous:
                return rows, n_unsure, DISORDER, token
            indices[n_values], values[n_values], previous = index, value, index
            n_values += 1
        if not blank:
            if line_labels < n_labels:
                return rows, n_unsure, FEW_LABELS, line_start
            rows += 1
            row_ends[rows] = n_values
        at += 1
    return rows, n_unsure, 0, 0


@compiled
def format_lines(
    text: np.ndarray,
    labels: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    row_ends: np.ndarray,
) -> int:
    """Write a line for each row of `labels` into `text`, and return its length."""
    at = 0
    for row in range(len(labels)):
        for label in labels[row]:
            at = put_float(text, at, label) + 1
            text[at - 1] = _SPACE
        for entry in range(row_ends[row], row_ends[row + 1]):
            at = put_whole(text, at, indices[entry], 1)
            text[at] = _COLON
            at = put_float(text, at + 1, values[entry]) + 1
            text[at - 1] = _SPACE
        text[at - 1] = _LF
    return at
