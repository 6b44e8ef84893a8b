// The rules of Lines of Action. Values are from -1 to 1 for the side to move, and shrink by DISCOUNT per ply.
#pragma once
#include "groups.cuh"

// A move code is 64 * origin + target, or PASS. NO_MOVE pads a list of them.
using Move = int16_t;
constexpr int MOVE_CODE_COUNT = 64 * 64;

DEVICE Move create_move(int origin, int target) { return 64 * origin + target; }
DEVICE int get_origin(int move) { return move >> 6; }
DEVICE int get_target(int move) { return move & 63; }

// Returns the square `offset` indexes from `origin`, or 0 if it is not on `line` or the path crosses `blockers`.
DEVICE Bitboard get_reachable_square(int origin, int offset, Bitboard line, Bitboard blockers) {
    int target = origin + offset;
    if (target < 0 || target >= 64) return 0;
    Bitboard path = line & (to_bitboard(max(origin, target)) - 2 * to_bitboard(min(origin, target)));
    return has_overlap(path, blockers) ? 0 : line & to_bitboard(target);
}

// The pieces of the side to move and of its opponent. The layout is that of a row of an int64 tensor [position][2].
// A piece attacks each square that it could move to if the square did not hold a piece of its own side.
struct Position {
    Bitboard own, enemy;

    DEVICE Position swap_sides() const { return {enemy, own}; }

    // Returns the squares that a piece of `own` on `origin` would attack along `axis`, if that line held
    // `count_change` more pieces than it does.
    DEVICE Bitboard get_axis_attacks(int origin, int axis, int count_change = 0) const {
        Bitboard line = get_line(origin, axis);
        int offset = get_stride(axis) * (popcount(line & (own | enemy)) + count_change);
        if (offset <= 0) return 0;
        return get_reachable_square(origin, offset, line, enemy) | get_reachable_square(origin, -offset, line, enemy);
    }

    // Returns the targets of the legal moves from `origin`.
    DEVICE Bitboard get_targets(int origin) const { return get_piece_attacks(origin) & ~own; }

    DEVICE Bitboard get_piece_attacks(int origin) const {
        Bitboard attacks = 0;
#pragma unroll
        for (int axis = 0; axis < AXIS_COUNT; axis++) attacks |= get_axis_attacks(origin, axis);
        return attacks;
    }

    DEVICE Bitboard get_all_attacks() const {
        Bitboard attacks = 0;
        for (int origin : Squares{own}) attacks |= get_piece_attacks(origin);
        return attacks;
    }

    // Returns the position after `move`, for the next side to move. The origin and target of PASS cancel out.
    DEVICE Position play_move(int move) const {
        Bitboard moved = own ^ to_bitboard(get_origin(move)) ^ to_bitboard(get_target(move));
        return {enemy & ~moved, moved};
    }

    // Returns the value of a finished game, else NO_RESULT. A move that connects both sides draws.
    DEVICE float get_result() const {
        int is_own_connected = is_connected(own), is_enemy_connected = is_connected(enemy);
        return is_own_connected || is_enemy_connected ? is_own_connected - is_enemy_connected : NO_RESULT;
    }

    // Returns the first move that wins immediately, or NO_MOVE.
    DEVICE int find_winning_move() const {
        Bitboard candidates = get_connecting_squares(own);
        if (!candidates) return NO_MOVE;
        for (int origin : Squares{own}) {
            if (!has_overlap(get_rays(origin), candidates)) continue;
            for (int target : Squares{get_piece_attacks(origin) & candidates}) {
                Position next = play_move(create_move(origin, target));
                if (is_connected(next.enemy) && !is_connected(next.own)) return create_move(origin, target);
            }
        }
        return NO_MOVE;
    }

    DEVICE bool has_winning_move() const { return find_winning_move() != NO_MOVE; }
    DEVICE bool is_threatened() const { return swap_sides().has_winning_move(); }

    // Returns the value of a finished game or of a win in one move, else NO_RESULT.
    DEVICE float get_immediate_result() const {
        float result = get_result();
        return result == NO_RESULT && has_winning_move() ? DISCOUNT : result;
    }
};

// Up to MOVE_SLOTS moves, in the engine's order.
struct MoveList {
    int16_t count;
    Move moves[MOVE_SLOTS];

    DEVICE Move get_padded(int slot) const { return slot < count ? moves[slot] : NO_MOVE; }

    DEVICE void fill_legal(Position position) {
        int move_count = 0;
        for (int origin : Squares{position.own})
            for (int target : Squares{position.get_targets(origin)})
                if (move_count < MOVE_SLOTS) moves[move_count++] = create_move(origin, target);
        if (move_count == 0) moves[move_count++] = PASS;
        count = move_count;
    }

    // Lists the legal moves, without those that lose immediately if the opponent threatens to win, and returns
    // NO_RESULT. If that leaves no move, or the position has an immediate result, returns its value with an empty list.
    DEVICE float fill_safe(Position position) {
        count = 0;
        float result = position.get_immediate_result();
        if (result != NO_RESULT) return result;
        fill_legal(position);
        if (!position.is_threatened()) return NO_RESULT;

        int safe_count = 0;
        for (int slot = 0; slot < count; slot++) {
            float reply_result = position.play_move(moves[slot]).get_immediate_result();
            if (reply_result == NO_RESULT || reply_result <= 0) moves[safe_count++] = moves[slot];
        }
        count = safe_count;
        return safe_count > 0 ? NO_RESULT : -DISCOUNT * DISCOUNT;
    }
};
