// The kernels of board.py, which apply the rules to a batch of positions.
#pragma once
#include "rules.cuh"

// Writes `moves`, [position][MOVE_SLOTS], padded with NO_MOVE.
EXPORT list_legal_moves(Stream stream, int thread_count, const Position *positions, Move (*moves)[MOVE_SLOTS]) {
    return parallel_for(stream, thread_count, THREAD(index) {
        MoveList legal;
        legal.fill_legal(positions[index]);
        for (int slot = 0; slot < MOVE_SLOTS; slot++) moves[index][slot] = legal.get_padded(slot);
    });
}

// Plays one of `moves` in each of `positions`, in place. Writes the new position's proven value, or NO_RESULT.
EXPORT play_moves(Stream stream, int thread_count, Position *positions, const int *moves, float *results) {
    return parallel_for(stream, thread_count, THREAD(index) {
        MoveList replies;
        positions[index] = positions[index].play_move(moves[index]);
        results[index] = replies.fill_safe(positions[index]);
    });
}

// Applies one of `symmetries` to each of `positions` and to its row of `moves`, [position][move_count], in place.
EXPORT transform_samples(Stream stream, int thread_count, Position *positions, Move *moves, int move_count,
                         const Symmetry *symmetries) {
    return parallel_for(stream, thread_count, THREAD(index) {
        Symmetry symmetry = symmetries[index];
        Position &position = positions[index];
        position = {symmetry.transform_bitboard(position.own), symmetry.transform_bitboard(position.enemy)};
        for (int slot = 0; slot < move_count; slot++) {
            Move &move = moves[index * move_count + slot];
            if (move == NO_MOVE || move == PASS) continue;
            int origin = symmetry.transform_square(get_origin(move));
            move = create_move(origin, symmetry.transform_square(get_target(move)));
        }
    });
}
