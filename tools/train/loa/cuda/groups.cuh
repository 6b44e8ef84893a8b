// Connectivity of one side's pieces. A group is a maximal set of pieces that are connected by adjacency.
// The main group is the largest, and a straggler is a piece outside it.
#pragma once
#include "bitboard.cuh"

// Returns the group of `pieces` that contains `square`, or 0 if `square` is not in `pieces`.
DEVICE Bitboard get_group(Bitboard pieces, int square) {
    Bitboard group = pieces & to_bitboard(square), previous = 0;
    while (group != previous) {
        previous = group;
        group = pieces & dilate_mask(group);
    }
    return group;
}

// Removes the group with the lowest square from `pieces`, which must not be empty, and returns it.
DEVICE Bitboard pop_group(Bitboard &pieces) {
    Bitboard group = get_group(pieces, get_lsb_index(pieces));
    pieces ^= group;
    return group;
}

DEVICE bool is_connected(Bitboard pieces) { return !pieces || get_group(pieces, get_lsb_index(pieces)) == pieces; }

// Returns the groups of one piece.
DEVICE Bitboard get_isolated_pieces(Bitboard pieces) { return pieces & ~get_neighbours(pieces); }

// Returns the largest group, where an edge piece counts 2 and any other 3. Ties go to the group with the lowest square.
// If every piece is isolated, returns the lowest one.
DEVICE Bitboard get_main_group(Bitboard pieces) {
    Bitboard main_group = pieces & -pieces, unvisited = pieces & ~get_isolated_pieces(pieces);
    int max_size = 0;
    while (unvisited) {
        Bitboard group = pop_group(unvisited);
        int size = 3 * popcount(group) - popcount(group & EDGE);
        if (size > max_size) {
            max_size = size;
            main_group = group;
        }
    }
    return main_group;
}

// Returns a superset of the destinations of the moves that connect all of `pieces`.
// Such a destination is adjacent to every group, except for an isolated piece if that is the one that moves.
DEVICE Bitboard get_connecting_squares(Bitboard pieces) {
    Bitboard isolated = get_isolated_pieces(pieces), adjacent_to_all = ~pieces, adjacent_to_all_but_one = ~pieces;
    for (int square : Squares{isolated}) {
        Bitboard neighbours = get_neighbours(to_bitboard(square));
        adjacent_to_all_but_one = adjacent_to_all | (adjacent_to_all_but_one & neighbours);
        adjacent_to_all &= neighbours;
        if (!adjacent_to_all_but_one) return 0;
    }
    Bitboard candidates = adjacent_to_all_but_one, unvisited = pieces & ~isolated;
    while (candidates && unvisited) candidates &= get_neighbours(pop_group(unvisited));
    return candidates;
}
