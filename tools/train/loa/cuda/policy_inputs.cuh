// The kernels of policy_student.py, which compute the inputs of the engine's policy network.
// They reproduce loa_policy.py in loa_tui/engine/kernel, and `compute_attack_maps` in attacks.py defines the maps.
#pragma once
#include "rules.cuh"
#include "tables.cuh"

// The attack maps of a position are [line count change: -1, 0, 1][map type].
constexpr int MAP_TYPE_COUNT = ATTACK_MAP_COUNT / 3;
// Some features use the upper half of their rows for captures.
constexpr int CAPTURE_OFFSET = POLICY_FEATURE_ROWS / 2;
constexpr int MAX_PIECES = 12;

// Returns the map of type `map_type`, if every line held `count_change` more pieces than it does.
DEVICE Bitboard compute_attack_map(Position position, int map_type, int count_change) {
    Position attacker = map_type == THREATS || map_type == THREAT_LINES ? position.swap_sides() : position;
    // Attacks are symmetric, so the origins of attacks on a square are found by attacking from that square.
    Bitboard origins = attacker.own, map = 0;
    if (map_type == ATTACK_ORIGINS) origins = position.enemy & ~EDGE;
    if (map_type == GOAL_ORIGINS) origins = get_neighbours(get_main_group(position.own)) & ~position.own;
    bool is_line_map = map_type == ATTACK_LINES || map_type == THREAT_LINES;
    for (int origin : Squares{origins}) {
#pragma unroll
        for (int axis = 0; axis < AXIS_COUNT; axis++) {
            Bitboard attacks = attacker.get_axis_attacks(origin, axis, count_change);
            if (!is_line_map)
                map |= attacks;
            else if (has_overlap(attacks, attacker.enemy & ~EDGE))
                map |= get_line(origin, axis);
        }
    }
    return map;
}

// Returns the lines along which a straggler of `position.own` can move next to `main_group`, or 0 if there are over
// MAX_STRAGGLERS stragglers.
DEVICE Bitboard get_approach_lines(Position position, Bitboard main_group) {
    Bitboard stragglers = position.own & ~main_group, goals = dilate_mask(main_group) & ~position.own, lines = 0;
    if (popcount(stragglers) > MAX_STRAGGLERS) return 0;
    for (int origin : Squares{stragglers})
        for (int axis = 0; axis < AXIS_COUNT; axis++)
            if (has_overlap(position.get_axis_attacks(origin, axis), goals)) lines |= get_line(origin, axis);
    return lines;
}

// Returns the index of the vector from `centroid` to `square`, in a grid of 15x15.
DEVICE int encode_displacement(int square, int centroid) {
    return 7 + get_file(square) - get_file(centroid) + 15 * (7 + get_rank(square) - get_rank(centroid));
}

// Computes one move's features. Each is a row index within that feature's POLICY_FEATURE_ROWS rows of the table.
struct MoveEncoder {
    Position position;
    const Bitboard *maps;
    int origin, target;
    Bitboard main_group;
    bool is_capture;

    // Writes the five features of `square`, which is `origin` or `target`. `capture_offset` is added to three of them.
    DEVICE void encode_square(int square, int capture_offset, int *features) const {
        features[0] = pack_neighbours(position.own & ~to_bitboard(origin), square);
        features[1] = pack_neighbours(position.enemy, square) + capture_offset;
        features[2] = square + capture_offset;
        features[3] = encode_displacement(square, get_centroid(position.own));
        features[4] = encode_displacement(square, get_centroid(position.enemy)) + capture_offset;
    }

    DEVICE int encode_piece_counts() const {
        return (MAX_PIECES + 1) * count_up_to(position.own, MAX_PIECES) + count_up_to(position.enemy, MAX_PIECES);
    }

    DEVICE int encode_own_connection() const {
        Bitboard stragglers = position.own & ~main_group, adjacent = dilate_mask(main_group), straggler_rays = 0;
        for (int square : Squares{stragglers}) straggler_rays |= get_rays(square);
        return 64 * count_up_to(stragglers, 7) +
               pack_bits(has_square(main_group, origin), has_square(straggler_rays, origin),
                         has_square(straggler_rays, target),
                         has_square(dilate_mask(stragglers & ~to_bitboard(origin)), target),
                         has_square(adjacent, target), has_square(dilate_mask(adjacent), target));
    }

    DEVICE int encode_enemy_connection() const {
        Bitboard enemy_main_group = get_main_group(position.enemy), adjacent = dilate_mask(enemy_main_group);
        Bitboard lines = get_approach_lines(position.swap_sides(), enemy_main_group);
        return 64 * count_up_to(position.enemy & ~enemy_main_group, 7) +
               pack_bits(has_square(lines, origin), has_square(adjacent, origin), has_square(lines, target),
                         has_square(adjacent, target), is_capture, has_square(main_group, origin));
    }

    // Returns one bit for each of the maps `first_map` to `last_map`, least significant first, set if it has `square`.
    DEVICE int pack_maps(int first_map, int last_map, int square) const {
        int bits = 0;
        for (int map = last_map; map >= first_map; map--) bits = 2 * bits + has_square(maps[map], square);
        return bits;
    }

    DEVICE int encode_origin_attacks() const {
        return 256 * has_square(EDGE, origin) +
               4 * pack_maps(COUNT_UNCHANGED + ATTACK_LINES, COUNT_UNCHANGED + GOAL_ORIGINS, origin) +
               pack_maps(COUNT_MINUS_ONE + ATTACK_LINES, COUNT_MINUS_ONE + THREAT_LINES, origin);
    }

    DEVICE int encode_target_attacks() const {
        Bitboard threats = maps[COUNT_UNCHANGED + THREATS];
        // A capture leaves the piece counts of its target's lines unchanged.
        int maps_after = is_capture ? COUNT_UNCHANGED : COUNT_PLUS_ONE;
        return 16 * pack_bits(has_square(main_group, origin), has_square(threats, origin), is_capture,
                              has_square(EDGE, target), has_square(threats, target)) +
               pack_maps(maps_after + ATTACKS, maps_after + GOAL_ORIGINS, target);
    }

    DEVICE int encode_target_lines() const {
        int lines_before = pack_maps(COUNT_UNCHANGED + ATTACK_LINES, COUNT_UNCHANGED + THREAT_LINES, target);
        int lines_after = pack_maps(COUNT_PLUS_ONE + ATTACK_LINES, COUNT_PLUS_ONE + THREAT_LINES, target);
        return (is_capture ? CAPTURE_OFFSET : 64 * lines_after) + 16 * lines_before +
               4 * count_up_to(maps[COUNT_UNCHANGED + THREATS] & position.own & ~EDGE, 3) +
               count_up_to(maps[COUNT_UNCHANGED + ATTACKS] & position.enemy & ~EDGE, 3);
    }

    DEVICE void encode_features(int *features) const {
        encode_square(origin, 0, features);
        encode_square(target, is_capture ? CAPTURE_OFFSET : 0, features + 5);
        features[10] = encode_piece_counts();
        features[11] = encode_own_connection();
        features[12] = encode_enemy_connection();
        features[13] = encode_origin_attacks();
        features[14] = encode_target_attacks();
        features[15] = encode_target_lines();
    }
};

// One thread per map of a position. Writes `maps`, [position][ATTACK_MAP_COUNT].
EXPORT compute_attack_maps(Stream stream, int thread_count, const Position *positions, Bitboard *maps) {
    return parallel_for(stream, thread_count, THREAD(index) {
        int map = index % ATTACK_MAP_COUNT, count_change = map / MAP_TYPE_COUNT - 1;
        maps[index] = compute_attack_map(positions[index / ATTACK_MAP_COUNT], map % MAP_TYPE_COUNT, count_change);
    });
}

// One thread per element of `moves`, [position][MOVE_SLOTS]. Writes `rows`, [position][MOVE_SLOTS][feature], which
// index the whole table, and are NO_ROW for padding.
EXPORT encode_moves(Stream stream, int thread_count, const Position *positions,
                    const Bitboard (*maps)[ATTACK_MAP_COUNT], const Move *moves, int (*rows)[POLICY_FEATURE_COUNT]) {
    return parallel_for(stream, thread_count, THREAD(index) {
        Move move = moves[index];
        int features[POLICY_FEATURE_COUNT];
        if (move != NO_MOVE) {
            Position position = positions[index / MOVE_SLOTS];
            MoveEncoder encoder{position, maps[index / MOVE_SLOTS], get_origin(move), get_target(move),
                                get_main_group(position.own), has_square(position.enemy, get_target(move))};
            encoder.encode_features(features);
        }
        for (int feature = 0; feature < POLICY_FEATURE_COUNT; feature++)
            rows[index][feature] = move == NO_MOVE ? NO_ROW : POLICY_FEATURE_ROWS * feature + features[feature];
    });
}
