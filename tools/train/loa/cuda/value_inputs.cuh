// The kernels of value_student.py, which compute the inputs of the engine's value network.
// They reproduce loa_connection.py and loa_evaluation.py in loa_tui/engine/kernel.
#pragma once
#include "rules.cuh"
#include "tables.cuh"

// A window is a block of 2x2 squares. Its state has a ternary digit per square: 0 empty, 1 own piece, 2 enemy piece.
constexpr int WINDOWS_PER_RANK = 7, WINDOW_COUNT = 49, WINDOW_STATES = 81;
constexpr uint16_t BFLOAT16_ONE = 0x3F80;

// Returns the maximum number of `stragglers` within two steps, through stragglers, of one of the squares `bridges`.
DEVICE int count_max_bridged_stragglers(Bitboard bridges, Bitboard stragglers) {
    int max_count = 0;
    for (int bridge : Squares{bridges}) {
        Bitboard adjacent_stragglers = stragglers & dilate_mask(to_bitboard(bridge));
        max_count = max(max_count, popcount(stragglers & dilate_mask(adjacent_stragglers)));
    }
    return max_count;
}

// Appends the connection rows of the side `position.own` to an array.
struct ConnectionEncoder {
    Position position;
    Bitboard main_group, attacks, enemy_main_group, enemy_attacks;
    int first_row;  // The start of this side's part of the table.

    // Writes the rows from `output` onwards, and returns the end of what it wrote.
    DEVICE int *write_rows(int *output) const { return write_attacked_rows(write_straggler_rows(output)); }

    // Writes a row for each straggler, unless there are over MAX_STRAGGLERS, and two rows that summarize them.
    DEVICE int *write_straggler_rows(int *output) const {
        Bitboard stragglers = position.own & ~main_group, all_targets = 0;
        Bitboard adjacent = dilate_mask(main_group) & ~position.own, near = dilate_mask(dilate_mask(main_group));
        int straggler_count = count_up_to(stragglers, 7), connectable_count = 0, blocked_count = 0, max_connected = 0;
        for (int square : Squares{straggler_count <= MAX_STRAGGLERS ? stragglers : 0}) {
            Bitboard others = stragglers & ~to_bitboard(square), adjacent_to_others = dilate_mask(others);
            Bitboard targets = position.get_targets(square);
            // The number of stragglers, including this one, that its best move joins to the main group.
            int connected_count = has_overlap(targets, adjacent) +
                                  count_max_bridged_stragglers(targets & adjacent & adjacent_to_others, others);
            int progress = has_overlap(targets, near) + min(connected_count, 3);
            int flags = pack_bits(has_square(near, square), has_square(enemy_attacks, square),
                                  has_square(adjacent_to_others, square), has_overlap(targets, adjacent_to_others),
                                  has_overlap(targets, enemy_main_group),
                                  has_square(dilate_mask(adjacent & attacks), square));
            *output++ = first_row + STRAGGLER_OFFSET + 64 * (5 * (straggler_count - 1) + progress) + flags;
            all_targets |= targets;
            connectable_count += connected_count > 0;
            blocked_count += progress == 0;
            max_connected = max(max_connected, connected_count);
        }
        *output++ = first_row + ARRIVAL_OFFSET + 512 * straggler_count + 64 * connectable_count + 8 * blocked_count +
                    count_up_to(all_targets & adjacent, 7);
        int bridged_count = count_max_bridged_stragglers(adjacent & attacks & dilate_mask(stragglers), stragglers);
        *output++ = first_row + BRIDGE_OFFSET + 64 * straggler_count + 16 * min(max_connected, 3) +
                    4 * min(bridged_count, 3) + count_up_to(get_isolated_pieces(stragglers), 3);
        return output;
    }

    // Writes a row for each of the first MAX_ATTACKED pieces that the enemy attacks.
    DEVICE int *write_attacked_rows(int *output) const {
        int *limit = output + MAX_ATTACKED;
        for (int square : Squares{position.own & enemy_attacks}) {
            if (output == limit) break;
            int flags = pack_bits(has_square(main_group, square), has_square(attacks, square));
            *output++ = first_row + ATTACKED_OFFSET + 256 * flags + pack_neighbours(position.own, square);
        }
        return output;
    }
};

// Writes `rows`, [position][MAX_CONNECTION_FEATURES], padded with NO_ROW.
EXPORT encode_connection(Stream stream, int thread_count, const Position *positions,
                         int (*rows)[MAX_CONNECTION_FEATURES]) {
    return parallel_for(stream, thread_count, THREAD(index) {
        Position position = positions[index], swapped = position.swap_sides();
        Bitboard own_main = get_main_group(position.own), own_attacks = position.get_all_attacks();
        Bitboard enemy_main = get_main_group(position.enemy), enemy_attacks = swapped.get_all_attacks();
        int enemy_first_row = (SIDE_OFFSET + CONNECTION_ROWS) / 2;
        ConnectionEncoder own{position, own_main, own_attacks, enemy_main, enemy_attacks, SIDE_OFFSET};
        ConnectionEncoder enemy{swapped, enemy_main, enemy_attacks, own_main, own_attacks, enemy_first_row};

        int *output = rows[index];
        *output++ = 16 * count_up_to(position.own, 15) + count_up_to(position.enemy, 15);
        output = enemy.write_rows(own.write_rows(output));
        while (output != rows[index + 1]) *output++ = NO_ROW;
    });
}

// One thread per window of a position. `one_hot` is a zeroed bfloat16 matrix, [position][column_count]. Sets the
// column WINDOW_STATES * window + state of each non-empty window, and column 0, which selects the bias.
EXPORT encode_windows(Stream stream, int thread_count, const Position *positions, uint16_t *one_hot, int column_count) {
    return parallel_for(stream, thread_count, THREAD(index) {
        int position_index = int(index) / WINDOW_COUNT, window = int(index) % WINDOW_COUNT;
        int corner = window % WINDOWS_PER_RANK + 8 * (window / WINDOWS_PER_RANK);
        Position position = positions[position_index];
        auto get_digit = [&](int offset) {
            return pack_bits(has_square(position.enemy, corner + offset), has_square(position.own, corner + offset));
        };
        int state = get_digit(0) + 3 * get_digit(1) + 9 * get_digit(8) + 27 * get_digit(9);
        uint16_t *columns = one_hot + int64_t{position_index} * column_count;
        if (state != 0) columns[WINDOW_STATES * window + state] = BFLOAT16_ONE;
        if (window == 0) columns[0] = BFLOAT16_ONE;
    });
}
