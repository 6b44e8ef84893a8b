ctypedef unsigned long long Bits

cdef extern from * nogil:
    """
    #include <time.h>
    static inline double loa_get_time(void) {
        struct timespec time;
        clock_gettime(CLOCK_MONOTONIC, &time);
        return time.tv_sec + time.tv_nsec * 1e-9;
    }
    /* These flags enable newer instructions. CFLAGS=-DLOA_PORTABLE forces the portable versions. */
    #if !defined(__x86_64__) || defined(LOA_PORTABLE)
    enum { loa_has_popcnt = 0, loa_has_avx2 = 0 };
    #elif defined(__AVX2__) && defined(__BMI2__)
    enum { loa_has_popcnt = 1, loa_has_avx2 = 1 };
    #else
    static int loa_has_popcnt, loa_has_avx2;
    #include <cpuid.h>
    /* Use cpuid directly, because __builtin_cpu_supports always returns 0 under Zig. */
    __attribute__((constructor)) static void loa_detect_cpu(void) {
        const unsigned ymm_state = 6, required = bit_AVX2 | bit_BMI | bit_BMI2;
        unsigned a, b, c, d, xcr0 = 0;
        __cpuid(1, a, b, c, d);
        loa_has_popcnt = (c & bit_POPCNT) != 0;
        if (c & bit_OSXSAVE) __asm__ volatile("xgetbv" : "=a"(xcr0), "=d"(d) : "c"(0));
        loa_has_avx2 = loa_has_popcnt && (xcr0 & ymm_state) == ymm_state
            && __get_cpuid_count(7, 0, &a, &b, &c, &d) && (b & required) == required;
    }
    #endif
    /* Some x86-64 CPUs lack popcnt, so the baseline build tests for it. volatile keeps it after the check. */
    static inline int loa_popcount(unsigned long long bits) {
    #if defined(__x86_64__) && !defined(__POPCNT__) && !defined(LOA_PORTABLE)
        if (__builtin_expect(loa_has_popcnt, 1)) {
            __asm__ volatile("popcnt %0, %0" : "+r"(bits) : : "cc");
            return (int) bits;
        }
    #endif
        return __builtin_popcountll(bits);
    }
    #define loa_msb(bits) (63 ^ __builtin_clzll(bits))
    """
    const Bits EMPTY "0ULL"
    const Bits ONE "1ULL"
    const Bits ALL "0xFFFFFFFFFFFFFFFFULL"
    const Bits NOT_A "0xFEFEFEFEFEFEFEFEULL"
    const Bits NOT_H "0x7F7F7F7F7F7F7F7FULL"
    const Bits EDGE "0xFF818181818181FFULL"
    const Bits CORNERS "0x8100000000000081ULL"
    const bint has_avx2 "loa_has_avx2"
    int popcount "loa_popcount"(Bits bits) noexcept
    int get_lsb_index "__builtin_ctzll"(Bits bits) noexcept
    int get_msb_index "loa_msb"(Bits bits) noexcept
    Bits flip_vertical "__builtin_bswap64"(Bits bits) noexcept
    double get_time "loa_get_time"() noexcept

cdef inline Bits dilate_mask(Bits bits) noexcept nogil:
    bits |= (bits << 1 & NOT_A) | (bits >> 1 & NOT_H)
    return bits | bits << 8 | bits >> 8

cdef inline Bits get_isolated_squares(Bits bits) noexcept nogil:
    cdef Bits horizontal = (bits << 1 & NOT_A) | (bits >> 1 & NOT_H)
    return bits & ~(horizontal | (horizontal | bits) << 8 | (horizontal | bits) >> 8)

cdef inline int pack_neighbours(Bits adjacent, int square) noexcept nogil:
    # A rotation avoids a branch for the negative shift of squares below 9.
    adjacent = adjacent >> (square - 9 & 63) | adjacent << (9 - square & 63)
    return (adjacent & 7) | (adjacent >> 5 & 8) | (adjacent >> 6 & 16) | (adjacent >> 11 & 224)

cdef inline Bits delta_swap(Bits bits, int shift, Bits mask) noexcept nogil:
    cdef Bits swapped = (bits ^ bits << shift) & mask
    return bits ^ swapped ^ swapped >> shift

cdef inline Bits rotate_board(Bits bits) noexcept nogil:
    bits = delta_swap(delta_swap(bits, 28, 0x0F0F0F0F00000000ULL), 14, 0x3333000033330000ULL)
    return flip_vertical(delta_swap(bits, 7, 0x5500550055005500ULL))

cdef inline int hash_to_slot(Bits bits, int width) noexcept nogil:
    return bits * 0x9E3779B97F4A7C15ULL >> 64 - width

cdef inline Bits hash_pair(Bits first, Bits second) noexcept nogil:
    first = (first ^ first >> 31) * 0xBF58476D1CE4E5B9ULL
    first = (first ^ first >> 29 ^ second) * 0x94D049BB133111EBULL
    first = (first ^ first >> 32) * 0xBF58476D1CE4E5B9ULL
    return first ^ first >> 30
