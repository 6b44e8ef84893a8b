from loa_tui.engine.kernel.bits cimport Bits

cdef extern from * nogil:
    """
    /* A lane for each line: the row, the column, and the rising and falling diagonals. */
    typedef unsigned long long loa_vector4 __attribute__((vector_size(32), aligned(8), may_alias));
    #define LOA_NOT_A 0xFEFEFEFEFEFEFEFEULL
    #define LOA_NOT_H 0x7F7F7F7F7F7F7F7FULL

    /* Shift every piece by one step, then by 1, 2 and 4 more according to the bits of its line's count. */
    #define LOA_SHIFT_PIECES(pieces, blockers, inside, FORWARD, BACKWARD) ({ \\
        loa_vector4 moved = ((inside) & (pieces)) FORWARD step, open = (inside) & ~(blockers); \\
        moved = (moved & ~ones) | (moved & ones & open) FORWARD step; \\
        open &= open BACKWARD step; \\
        moved = (moved & ~twos) | (moved & twos & open) FORWARD 2 * step; \\
        open &= open BACKWARD 2 * step; \\
        (moved & ~fours) | (moved & fours & open) FORWARD 4 * step; })

    #define LOA_ATTACKS(pieces, blockers) \\
        (LOA_SHIFT_PIECES(pieces, blockers, up, <<, >>) | LOA_SHIFT_PIECES(pieces, blockers, down, >>, <<))
    #define LOA_UNION(vector) ({ loa_vector4 axes = (vector); axes[0] | axes[1] | axes[2] | axes[3]; })

    /* A Kogge-Stone fill from `squares` to the board's edge, along each lane's axis. */
    #define LOA_FILL(squares, inside, FORWARD, BACKWARD) ({ \\
        loa_vector4 filled = (squares), open = (inside); \\
        filled |= (filled & open) FORWARD step, open &= open BACKWARD step; \\
        filled |= (filled & open) FORWARD 2 * step, open &= open BACKWARD 2 * step; \\
        filled | (filled & open) FORWARD 4 * step; })
    #define LOA_FILL_LINES(squares) LOA_UNION(LOA_FILL(squares, up, <<, >>) | LOA_FILL(squares, down, >>, <<))

    /* Declare the variables that the macros above read, from `own`, `enemy` and `lines`. */
    #define LOA_COUNT_LINES \\
        const loa_vector4 step = {1, 8, 9, 7}; \\
        const loa_vector4 up = {LOA_NOT_H, ~0ULL, LOA_NOT_H, LOA_NOT_A}; \\
        const loa_vector4 down = {LOA_NOT_A, ~0ULL, LOA_NOT_A, LOA_NOT_H}; \\
        /* For each square, the piece count of its line minus one, as three bit planes. */ \\
        loa_vector4 ones = {~0ULL, ~0ULL, ~0ULL, ~0ULL}, twos = ones, fours = ones; \\
        for (unsigned long long remaining = own | enemy; remaining; remaining &= remaining - 1) { \\
            loa_vector4 through = ((const loa_vector4 *) lines)[__builtin_ctzll(remaining)]; \\
            fours ^= twos & ones & through, twos ^= ones & through, ones ^= through; \\
        }

    /* The same source is compiled for any processor, and again for AVX2. */
    #define LOA_DEFINE_ATTACKS(suffix, attribute) \\
    attribute static inline void loa_compute_attacks##suffix( \\
            unsigned long long own, unsigned long long enemy, \\
            const unsigned long long *lines, unsigned long long *attacks) { \\
        LOA_COUNT_LINES \\
        attacks[0] = LOA_UNION(LOA_ATTACKS(own, enemy)); \\
        attacks[1] = LOA_UNION(LOA_ATTACKS(enemy, own)); \\
    } \\
    attribute static inline void loa_compute_attack_maps##suffix( \\
            unsigned long long own, unsigned long long enemy, unsigned long long goals, \\
            const unsigned long long *lines, unsigned long long *maps) { \\
        const unsigned long long inner = 0x007E7E7E7E7E7E00ULL; \\
        LOA_COUNT_LINES \\
        /* Decrement the counts. Each iteration then increments them. */ \\
        ones = ~ones, twos ^= ones, fours ^= twos & ones; \\
        for (int change = -1; change <= 1; change++, maps += 6) { \\
            loa_vector4 attacks = LOA_ATTACKS(own, enemy), threats = LOA_ATTACKS(enemy, own); \\
            maps[0] = LOA_FILL_LINES(attacks & (enemy & inner)), maps[1] = LOA_FILL_LINES(threats & (own & inner)); \\
            if (change >= 0) { \\
                maps[2] = LOA_UNION(attacks), maps[3] = LOA_UNION(threats); \\
                maps[4] = LOA_UNION(LOA_ATTACKS(enemy & inner, enemy)); \\
                maps[5] = LOA_UNION(LOA_ATTACKS(goals, enemy)); \\
            } \\
            fours ^= twos & ones, twos ^= ones, ones = ~ones; \\
        } \\
    }
    LOA_DEFINE_ATTACKS(_portable, )
    #if defined(__x86_64__)
    LOA_DEFINE_ATTACKS(_avx2, __attribute__((target("avx2,bmi,bmi2"))))
    #define loa_compute_attacks(...) \\
        (loa_has_avx2 ? loa_compute_attacks_avx2(__VA_ARGS__) : loa_compute_attacks_portable(__VA_ARGS__))
    #define loa_compute_attack_maps(...) \\
        (loa_has_avx2 ? loa_compute_attack_maps_avx2(__VA_ARGS__) : loa_compute_attack_maps_portable(__VA_ARGS__))
    #else
    #define loa_compute_attack_maps loa_compute_attack_maps_portable
    #define loa_compute_attacks loa_compute_attacks_portable
    #endif
    """
    void compute_attacks "loa_compute_attacks"(Bits own, Bits enemy, Bits *lines, Bits *attacks) noexcept
    void compute_attack_maps "loa_compute_attack_maps"(
        Bits own, Bits enemy, Bits goals, Bits *lines, Bits *maps
    ) noexcept
