"""Exact conversion between float64 and decimal digits, for compiled readers and writers.

Both directions multiply a 64-bit mantissa by the leading 64 bits of a power of ten. The upper half
of that product is at most 1 below the truth, which settles the rounding in all but a few cases.
"""

import math
from fractions import Fraction

import numpy as np

from widemargin.native.jit import helper

_LOWEST, _HIGHEST = -345, 345
_EXACT_POWERS = np.array([float(10**k) for k in range(23)])
_ONE, _HALF_WIDTH, _LOW_HALF = (np.uint64(n) for n in (1, 32, 2**32 - 1))
_ZERO, _POINT, _MINUS, _PLUS, _E = b"0.-+e"

_ROOM_FOR_A_DIGIT = 10**17
MAX_NUMBER_BYTES = 25


def _powers_of_ten() -> tuple[np.ndarray, np.ndarray]:
    """Each 10^k as m · 2^e, where m has 64 bits and is rounded down."""
    mantissas, exponents = [], []
    for k in range(_LOWEST, _HIGHEST + 1):
        exponent = math.floor(k * math.log2(10)) - 63
        mantissas.append(math.floor(Fraction(10) ** k / Fraction(2) ** exponent))
        exponents.append(exponent)
    return np.array(mantissas, np.uint64), np.array(exponents, np.int64)


_MANTISSAS, _EXPONENTS = _powers_of_ten()


@helper
def _upper_product(a: np.uint64, b: np.uint64) -> np.uint64:
    a_high, a_low, b_high, b_low = a >> _HALF_WIDTH, a & _LOW_HALF, b >> _HALF_WIDTH, b & _LOW_HALF
    middle = a_high * b_low + (a_low * b_low >> _HALF_WIDTH)
    other = a_low * b_high + (middle & _LOW_HALF)
    return a_high * b_high + (middle >> _HALF_WIDTH) + (other >> _HALF_WIDTH)


@helper
def to_float(digits: int, power: int) -> float:
    """The float nearest to digits · 10^power, or NaN where it takes longer arithmetic to tell."""
    if digits < 2**53 and -22 <= power <= 22:  # two exact operands, so one rounding
        return digits / _EXACT_POWERS[-power] if power < 0 else digits * _EXACT_POWERS[power]
    if digits == 0:
        return 0.0
    if not -300 <= power <= 285:
        return math.nan
    mantissa, exponent = np.uint64(digits), _EXPONENTS[power - _LOWEST] + 64
    while not mantissa >> np.uint64(63):
        mantissa <<= _ONE
        exponent -= 1
    product = _upper_product(mantissa, _MANTISSAS[power - _LOWEST])
    spare = 10 + np.int64(product >> np.uint64(63))  # the bits beyond a float's 53
    kept, half = np.int64(product >> np.uint64(spare)), 1 << (spare - 1)
    rest = np.int64(product & np.uint64(2 * half - 1))
    if half - 1 <= rest <= half:
        return math.nan
    return math.ldexp(float(kept + (rest > half)), int(exponent + spare))


@helper
def parse_float(text: np.ndarray, at: int) -> tuple[float, int]:
    """The number that starts at `at`, or NaN as from `to_float`, and its end; `at` if none does.

    The text must end in a byte that is no part of a number.
    """
    start = at
    negative = text[at] == _MINUS
    at += negative or text[at] == _PLUS
    digits = power = seen = 0
    after_point = too_long = False
    while True:
        digit = int(np.int64(text[at])) - _ZERO
        if 0 <= digit <= 9:
            seen += 1
            if digits < _ROOM_FOR_A_DIGIT:
                digits = digits * 10 + digit
                power -= after_point
            else:
                too_long |= digit != 0
                power += not after_point
        elif text[at] == _POINT and not after_point:
            after_point = True
        else:
            break
        at += 1
    if not seen:
        return 0.0, start
    if text[at] | 32 == _E:
        sign = -1 if text[at + 1] == _MINUS else 1
        first = at + 1 + (sign < 0 or text[at + 1] == _PLUS)
        exponent, at = parse_whole(text, first)
        if at == first:
            return 0.0, start
        power += sign * exponent
    value = to_float(digits, power)
    if too_long and value != to_float(digits + 1, power):
        value = math.nan
    return -value if negative else value, at


@helper
def parse_whole(text: np.ndarray, at: int) -> tuple[int, int]:
    """The digits that start at `at`, as a number that stops growing at 2^40, and their end."""
    number = 0
    while _ZERO <= text[at] <= _ZERO + 9:
        number = min(number * 10 + (int(np.int64(text[at])) - _ZERO), 2**40)
        at += 1
    return number, at


@helper
def _rounded(value: float, power: int) -> int:
    """value / 10^power as a whole number, where that has 15 to 18 digits."""
    fraction, exponent = math.frexp(value)
    product = _upper_product(np.uint64(fraction * 2.0**64), _MANTISSAS[-power - _LOWEST])
    shift = -(exponent + _EXPONENTS[-power - _LOWEST])
    return int(np.int64(((product >> np.uint64(shift - 1)) + _ONE) >> _ONE))


@helper
def put_float(text: np.ndarray, at: int, value: float) -> int:
    """Write digits that read back as `value`: up to 15 if they do, or else 17. Return the end."""
    if value < 0:
        text[at] = _MINUS
        at, value = at + 1, -value
    if value < 1e15 and value == math.floor(value):
        return put_whole(text, at, np.int64(value), 1)
    power = math.floor(math.log10(value)) - 14
    digits = _rounded(value, power)
    if to_float(digits, power) != value:
        power -= 2 + (digits <= 10**14)  # the logarithm may have rounded up to a whole number
        digits = _rounded(value, power)
    while digits % 10 == 0:
        digits, power = digits // 10, power + 1
    length = _length(digits)
    plain = power < 0 and length + power > -4
    decimals = -power if plain else length - 1
    end = put_whole(text, at, digits, decimals + 1)
    if decimals:
        for place in range(end, end - decimals, -1):
            text[place] = text[place - 1]
        text[end - decimals] = _POINT
        end += 1
    if plain:
        return end
    text[end] = _E
    text[end + 1] = _MINUS if power + decimals < 0 else _PLUS
    return put_whole(text, end + 2, abs(power + decimals), 2)


@helper
def put_whole(text: np.ndarray, at: int, number: int, least_digits: int) -> int:
    end = at + max(_length(number), least_digits)
    for place in range(end - 1, at - 1, -1):
        text[place] = _ZERO + number % 10
        number //= 10
    return end


@helper
def _length(number: int) -> int:
    length = 1
    while number >= 10:
        number, length = number // 10, length + 1
    return length
