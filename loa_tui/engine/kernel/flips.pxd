from loa_tui.engine.kernel.bits cimport Bits

cdef extern from * nogil:
    """
    typedef unsigned long long loa_bits;
    typedef loa_bits loa_lines __attribute__((vector_size(32)));
    typedef long long loa_signed_lines __attribute__((vector_size(32)));
    typedef loa_bits loa_halves __attribute__((vector_size(16)));
    #define LOA_INNER 0x7E7E7E7E7E7E7E7EULL
    #define LOA_UNION(lines) ({ \\
        union { loa_lines whole; loa_halves half[2]; } all = {lines}; \\
        loa_halves both = all.half[0] | all.half[1]; \\
        (both | (loa_halves) {both[1], both[0]})[0]; })

    /* From each square, the rays toward h8 and then those toward a1, with a lane for each of its four lines. */
    static loa_lines loa_rays[64][2] __attribute__((aligned(64)));
    __attribute__((constructor)) static void loa_fill_rays(void) {
        const int across[4] = {1, 0, -1, 1}, up[4] = {0, 1, 1, 1};
        for (int square = 0; square < 64; square++)
            for (int line = 0; line < 4; line++)
                for (int x = square % 8 + across[line], y = square / 8 + up[line]; x >= 0 && x < 8 && y < 8;
                        x += across[line], y += up[line]) {
                    loa_rays[square][0][line] |= 1ULL << (8 * y + x);
                    loa_rays[8 * y + x][1][line] |= 1ULL << square;
                }
    }

    /* A lane for each line. The same source is compiled for any processor, and again for AVX2. */
    #define LOA_DEFINE_FLIPS(suffix, attribute) \\
    attribute static inline loa_bits loa_get_legal##suffix(loa_bits own, loa_bits enemy) { \\
        const loa_lines step = {1, 8, 7, 9}, twice = {2, 16, 14, 18}; \\
        loa_lines runs = (loa_lines) {LOA_INNER, ~0ULL, LOA_INNER, LOA_INNER} & enemy; \\
        loa_lines start = (loa_lines) {0, 0, 0, 0} | own, pairs = runs & runs << step; \\
        loa_lines up = start << step & runs, down = start >> step & runs; \\
        up |= up << step & runs, down |= down >> step & runs; \\
        up |= up << twice & pairs, down |= down >> twice & pairs >> step; \\
        up |= up << twice & pairs, down |= down >> twice & pairs >> step; \\
        return LOA_UNION(up << step | down >> step) & ~(own | enemy); \\
    } \\
    attribute static inline loa_bits loa_get_flips##suffix(int square, loa_bits own, loa_bits enemy) { \\
        const loa_lines step = {1, 8, 7, 9}, up = loa_rays[square][0], down = loa_rays[square][1]; \\
        /* Along each ray, if the first non-enemy square is in `own`, all squares before it flip. */ \\
        loa_lines others = up & ~enemy, stop = others & -others & own; \\
        loa_lines flips = up & (stop + ~(loa_lines) (stop == 0)); \\
        /* Toward a1 that square is the highest bit, so a comparison tests it. Bit 63 is never set. */ \\
        loa_lines beyond = down & own, empty = (down & ~enemy) ^ beyond; \\
        loa_lines is_closed = (loa_lines) ((loa_signed_lines) beyond > (loa_signed_lines) empty); \\
        beyond |= beyond >> step, beyond |= beyond >> 2 * step, beyond |= beyond >> 4 * step; \\
        return LOA_UNION(flips | (down & ~beyond & is_closed)); \\
    }
    LOA_DEFINE_FLIPS(_portable, )
    #if defined(__x86_64__)
    LOA_DEFINE_FLIPS(_avx2, __attribute__((target("avx2,bmi,bmi2"))))
    #define loa_get_legal(...) \\
        (loa_has_avx2 ? loa_get_legal_avx2(__VA_ARGS__) : loa_get_legal_portable(__VA_ARGS__))
    #define loa_get_flips(...) \\
        (loa_has_avx2 ? loa_get_flips_avx2(__VA_ARGS__) : loa_get_flips_portable(__VA_ARGS__))
    #else
    #define loa_get_legal loa_get_legal_portable
    #define loa_get_flips loa_get_flips_portable
    #endif
    """
    Bits get_legal_mask "loa_get_legal"(Bits own, Bits enemy) noexcept
    Bits get_flips "loa_get_flips"(int square, Bits own, Bits enemy) noexcept
