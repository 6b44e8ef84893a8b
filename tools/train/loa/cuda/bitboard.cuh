// Sets of squares, and the board's geometry. A square's index is file + 8 * rank, and is its bit in a `Bitboard`.
#pragma once
#include "parallel.cuh"

using Bitboard = uint64_t;

constexpr Bitboard FILE_A = 0x0101010101010101, FILE_H = FILE_A << 7, RANK_1 = 0xFF, RANK_8 = RANK_1 << 56;
constexpr Bitboard EDGE = FILE_A | FILE_H | RANK_1 | RANK_8;
constexpr Bitboard A1_H8 = 0x8040201008040201, H1_A8 = 0x0102040810204080;

// The four orientations of a line.
constexpr int HORIZONTAL = 0, VERTICAL = 1, DIAGONAL = 2, ANTIDIAGONAL = 3, AXIS_COUNT = 4;

DEVICE int get_file(int square) { return square & 7; }
DEVICE int get_rank(int square) { return square >> 3; }
DEVICE Bitboard to_bitboard(int square) { return Bitboard{1} << square; }
DEVICE bool has_square(Bitboard squares, int square) { return squares >> square & 1; }
DEVICE bool has_overlap(Bitboard first, Bitboard second) { return (first & second) != 0; }
DEVICE int count_up_to(Bitboard squares, int max_count) { return min(popcount(squares), max_count); }

// `for (int square : Squares{bits})` iterates over the set bits in ascending order.
struct Squares {
    Bitboard bits;

    DEVICE Squares begin() const { return *this; }
    DEVICE Squares end() const { return {0}; }
    DEVICE bool operator!=(Squares other) const { return bits != other.bits; }
    DEVICE int operator*() const { return get_lsb_index(bits); }
    DEVICE void operator++() { bits &= bits - 1; }
};

// Returns the integer whose binary digits are `flags`, most significant first.
template <class... Flags>
DEVICE int pack_bits(Flags... flags) {
    int bits = 0;
    ((bits = 2 * bits + flags), ...);
    return bits;
}

// Returns the squares that are adjacent to at least one of `squares`.
DEVICE Bitboard get_neighbours(Bitboard squares) {
    Bitboard horizontal = (squares & ~FILE_H) << 1 | (squares & ~FILE_A) >> 1;
    return horizontal | (squares | horizontal) << 8 | (squares | horizontal) >> 8;
}

DEVICE Bitboard dilate_mask(Bitboard squares) { return squares | get_neighbours(squares); }

// Returns one bit for each of the eight neighbours of `square`, in ascending order, set if it is in `pieces`.
DEVICE int pack_neighbours(Bitboard pieces, int square) {
    Bitboard neighbours = pieces & get_neighbours(to_bitboard(square));
    // Translate `square` to b2, so that its neighbours are in a1-c3.
    constexpr int B2 = 9;
    int block = square < B2 ? neighbours << (B2 - square) : neighbours >> (square - B2);
    return (block & 7) | (block >> 8 & 1) << 3 | (block >> 10 & 1) << 4 | (block >> 16 & 7) << 5;
}

// Returns the difference between the indexes of consecutive squares on a line along `axis`.
DEVICE int get_stride(int axis) { return axis == HORIZONTAL ? 1 : axis == VERTICAL ? 8 : axis == DIAGONAL ? 9 : 7; }

DEVICE Bitboard shift_ranks(Bitboard squares, int rank_count) {
    return rank_count < 0 ? squares >> 8 * -rank_count : squares << 8 * rank_count;
}

// Returns the line through `square` along `axis`, from edge to edge.
DEVICE Bitboard get_line(int square, int axis) {
    int file = get_file(square), rank = get_rank(square);
    switch (axis) {
        case HORIZONTAL: return RANK_1 << 8 * rank;
        case VERTICAL: return FILE_A << file;
        case DIAGONAL: return shift_ranks(A1_H8, rank - file);
        default: return shift_ranks(H1_A8, rank + file - 7);
    }
}

// Returns the other squares of the four lines through `square`.
DEVICE Bitboard get_rays(int square) {
    Bitboard lines = 0;
    for (int axis = 0; axis < AXIS_COUNT; axis++) lines |= get_line(square, axis);
    return lines & ~to_bitboard(square);
}

// Returns the square nearest to the centre of mass of `pieces`, or a1 if there are none.
DEVICE int get_centroid(Bitboard pieces) {
    int piece_count = max(popcount(pieces), 1), file_sum = 0, rank_sum = 0;
    for (int square : Squares{pieces}) {
        file_sum += get_file(square);
        rank_sum += get_rank(square);
    }
    int file = (2 * file_sum + piece_count) / (2 * piece_count);
    int rank = (2 * rank_sum + piece_count) / (2 * piece_count);
    return file + 8 * rank;
}

// One of the board's eight symmetries. Bit 0 of `code` mirrors the files, bit 1 the ranks, and bit 2 then transposes.
struct Symmetry {
    int code;

    DEVICE int transform_square(int square) const {
        int file = code & 1 ? 7 - get_file(square) : get_file(square);
        int rank = code & 2 ? 7 - get_rank(square) : get_rank(square);
        return code & 4 ? rank + 8 * file : file + 8 * rank;
    }

    DEVICE Bitboard transform_bitboard(Bitboard squares) const {
        Bitboard image = 0;
        for (int square : Squares{squares}) image |= to_bitboard(transform_square(square));
        return image;
    }
};
