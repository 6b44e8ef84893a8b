// The kernels of teacher.py, which encode positions as the teacher's input planes.
#pragma once
#include "rules.cuh"

// Properties of one side that all 64 squares' threads read. The layout is that of four int64 elements.
struct SideSummary {
    Bitboard main_group, attacks;
    int64_t centroid, has_winning_move;
};

// The planes are fixed-point numbers, in which this is 1. Counts are scaled and centred to lie roughly within -1 to 1.
constexpr int PLANE_UNIT = 16;

// One side's inputs at one square. The three counts describe the whole side, and are equal on all squares.
struct SidePlanes {
    int8_t has_piece, is_attacked, group_size, is_in_main_group, touches_main_group;
    int8_t piece_count, straggler_count, isolated_count, centroid_distance;
};

// All inputs at one square. A saved teacher depends on the order of these fields.
struct alignas(16) SquarePlanes {
    SidePlanes own, enemy;
    // Whether the square's piece, of either side, can move towards higher and towards lower square indexes.
    int8_t can_move[AXIS_COUNT][2];
    int8_t line_piece_counts[AXIS_COUNT];
    int8_t is_threatened, edge_distance;
};
static_assert(sizeof(SquarePlanes) == PLANE_COUNT);

DEVICE SidePlanes encode_side_planes(Bitboard pieces, const SideSummary &summary, int square) {
    int file_distance = abs(get_file(square) - get_file(summary.centroid));
    int rank_distance = abs(get_rank(square) - get_rank(summary.centroid));
    SidePlanes planes;
    planes.has_piece = PLANE_UNIT * has_square(pieces, square);
    planes.is_attacked = PLANE_UNIT * has_square(summary.attacks, square);
    planes.group_size = 3 * popcount(get_group(pieces, square));
    planes.is_in_main_group = PLANE_UNIT * has_square(summary.main_group, square);
    planes.touches_main_group = PLANE_UNIT / 2 * has_square(dilate_mask(summary.main_group), square);
    planes.piece_count = 2 * (popcount(pieces) - 9);
    planes.straggler_count = 2 * (popcount(pieces & ~summary.main_group) - 4);
    planes.isolated_count = 2 * (popcount(get_isolated_pieces(pieces)) - 2);
    planes.centroid_distance = 3 * max(file_distance, rank_distance) - 8;
    return planes;
}

// One thread per side of a position. Writes `summaries`, [position][side], where side 0 is the side to move.
EXPORT summarize_sides(Stream stream, int thread_count, const Position *positions, SideSummary *summaries) {
    return parallel_for(stream, thread_count, THREAD(index) {
        Position side = index % 2 ? positions[index / 2].swap_sides() : positions[index / 2];
        summaries[index] = {get_main_group(side.own), side.get_all_attacks(), get_centroid(side.own),
                            side.has_winning_move()};
    });
}

// One thread per square of a position. Writes `planes`, [position][square].
EXPORT encode_planes(Stream stream, int thread_count, const Position *positions, const SideSummary (*summaries)[2],
                     SquarePlanes *planes) {
    return parallel_for(stream, thread_count, THREAD(index) {
        Position position = positions[index / 64];
        const SideSummary *sides = summaries[index / 64];
        int square = index % 64, file = get_file(square), rank = get_rank(square);
        SquarePlanes encoded;
        encoded.own = encode_side_planes(position.own, sides[0], square);
        encoded.enemy = encode_side_planes(position.enemy, sides[1], square);

        Position owner = has_square(position.enemy, square) ? position.swap_sides() : position;
        Bitboard targets = has_square(owner.own, square) ? owner.get_targets(square) : 0;
        Bitboard lower_squares = to_bitboard(square) - 1;
#pragma unroll
        for (int axis = 0; axis < AXIS_COUNT; axis++) {
            Bitboard line = get_line(square, axis);
            encoded.can_move[axis][0] = PLANE_UNIT * has_overlap(targets, line & ~lower_squares);
            encoded.can_move[axis][1] = PLANE_UNIT * has_overlap(targets, line & lower_squares);
            encoded.line_piece_counts[axis] = 6 * popcount(line & (position.own | position.enemy)) - 14;
        }
        encoded.is_threatened = PLANE_UNIT * sides[1].has_winning_move;
        encoded.edge_distance = 4 * (1 + min(min(file, rank), 7 - max(file, rank)));
        planes[index] = encoded;
    });
}
