"""Bitboard primitives, hash functions and the clock. The compiled build uses the intrinsics in bits.pxd instead."""

from time import monotonic

Bits = int

EMPTY = 0
ONE = 1
ALL = 0xFFFFFFFFFFFFFFFF
NOT_A = 0xFEFEFEFEFEFEFEFE
NOT_H = 0x7F7F7F7F7F7F7F7F
EDGE = 0xFF818181818181FF
CORNERS = 0x8100000000000081

has_avx2 = False
popcount = int.bit_count
get_time = monotonic


def get_lsb_index(bits: Bits) -> int:
    return (bits & -bits).bit_length() - 1


def get_msb_index(bits: Bits) -> int:
    return bits.bit_length() - 1


def dilate_mask(bits: Bits) -> Bits:
    """Return the union of the squares in the bitboard `bits` and all squares adjacent to them."""
    bits |= (bits << 1 & NOT_A) | (bits >> 1 & NOT_H)
    return (bits | bits << 8 | bits >> 8) & ALL


def get_isolated_squares(bits: Bits) -> Bits:
    """Return the squares of `bits` that have no neighbour in `bits`."""
    horizontal = (bits << 1 & NOT_A) | (bits >> 1 & NOT_H)
    return bits & ~(horizontal | (horizontal | bits) << 8 | (horizontal | bits) >> 8)


def pack_neighbours(adjacent: Bits, square: int) -> int:
    """Pack the bitboard `adjacent`, which holds only neighbours of `square`, into eight bits: one per direction."""
    adjacent = adjacent << 9 >> square
    return (adjacent & 7) | (adjacent >> 5 & 8) | (adjacent >> 6 & 16) | (adjacent >> 11 & 224)


def rotate_board(bits: Bits) -> Bits:
    """Return the bitboard `bits` rotated by 90 degrees. For example, a1 maps to a8, and h1 maps to a1."""
    for shift, mask in ((28, 0x0F0F0F0F00000000), (14, 0x3333000033330000), (7, 0x5500550055005500)):
        swapped = (bits ^ bits << shift) & mask
        bits ^= swapped ^ swapped >> shift
    return int.from_bytes(bits.to_bytes(8, "little"), "big")


def hash_to_slot(bits: Bits, width: int) -> int:
    """Return a Fibonacci hash of `bits` that is `width` bits wide."""
    return (bits * 0x9E3779B97F4A7C15 & ALL) >> 64 - width


def hash_pair(first: Bits, second: Bits) -> Bits:
    """Return a 64-bit hash of `first` and `second`, using SplitMix64's multipliers."""
    first = (first ^ first >> 31) * 0xBF58476D1CE4E5B9 & ALL
    first = (first ^ first >> 29 ^ second) * 0x94D049BB133111EB & ALL
    first = (first ^ first >> 32) * 0xBF58476D1CE4E5B9 & ALL
    return first ^ first >> 30
