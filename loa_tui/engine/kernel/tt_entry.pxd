from loa_tui.engine.kernel.bits cimport Bits

cdef inline Bits pack_entry(int move, int score, int depth, int bound) noexcept nogil:
    return <Bits>bound << 40 | <Bits>depth << 32 | <Bits>(move + 1) << 16 | <Bits>(score + 0x8000)

cdef inline int get_score(Bits entry) noexcept nogil:
    return <int>(entry & 0xFFFF) - 0x8000

cdef inline int get_move(Bits entry) noexcept nogil:
    return <int>(entry >> 16 & 0xFFFF) - 1

cdef inline int get_depth(Bits entry) noexcept nogil:
    return entry >> 32 & 255

cdef inline int get_bound(Bits entry) noexcept nogil:
    return entry >> 40 & 255

cdef inline int get_generation(Bits entry) noexcept nogil:
    return entry >> 48 & 255
