"""Fixed-size, lock-free transposition table and evaluation cache, shared by all search threads."""

import mmap
from contextlib import suppress

try:
    import cython
except ImportError:
    from loa_tui.engine.kernel import nocython as cython

if not cython.compiled:
    from loa_tui.engine.kernel.bits import ALL, EMPTY, ONE, Bits
    from loa_tui.engine.kernel.simd import prefetch_word
    from loa_tui.engine.kernel.tt_entry import get_depth, get_generation

# A bucket is one cache line: four slots of two words.
BUCKET_WORDS = 8
BUSY_SLOTS = 1024
# The evaluation cache is this many times smaller than the table, so that it fits in the CPU cache.
EVAL_CACHE_DIVISOR = 64


def _allocate_words(word_count: int) -> memoryview:
    """Return `word_count` zeroed, page-aligned 64-bit words. Huge pages, where available, reduce TLB misses.

    Raise `MemoryError` if the allocation fails.
    """
    try:
        memory = mmap.mmap(-1, 8 * word_count, access=mmap.ACCESS_COPY)
    except (OSError, OverflowError):
        raise MemoryError from None
    with suppress(AttributeError, OSError):
        memory.madvise(mmap.MADV_HUGEPAGE)
    return memoryview(memory).cast("Q")


class TranspositionTable:
    """Hash table whose slots hold an entry (see tt_entry.py) and the XOR of that entry with its key.

    If two threads write a slot concurrently, the slot's two words are inconsistent, so every probe of that slot misses.
    """

    def __init__(self, kilobytes: int) -> None:
        self.bucket_count = kilobytes * 1024 // (8 * BUCKET_WORDS)
        self.words = _allocate_words(self.bucket_count * BUCKET_WORDS)
        self.busy = _allocate_words(BUSY_SLOTS)
        self.eval_cache_size = max(kilobytes * 1024 // 8 // EVAL_CACHE_DIVISOR, 1)
        self.eval_cache = _allocate_words(self.eval_cache_size)
        self.generation = 0

    def increment_generation(self) -> None:
        """Increment `generation` before a new search, so that the entries of earlier searches are replaced sooner."""
        self.generation = (self.generation + 1) & 255

    def prefetch_entry(self, key: Bits) -> None:
        """Prefetch the bucket of `key` for a later `probe_entry`."""
        prefetch_word(self.words, self._get_bucket_offset(key))

    def probe_entry(self, key: Bits) -> Bits:
        """Return the entry for the position hash `key`, or `EMPTY` if the table has none."""
        first = self._get_bucket_offset(key)
        for slot in range(4):
            entry = self.words[first + 2 * slot + 1]
            if self.words[first + 2 * slot] ^ entry == key:
                return entry
        return EMPTY

    def store_entry(self, key: Bits, entry: Bits) -> None:
        """Store `entry` under the position hash `key`.

        Replace the existing entry for `key` if there is one. Otherwise replace the bucket's entry with the lowest
        search depth, where the depth of an entry from an earlier `generation` is halved for the comparison.
        """
        first = self._get_bucket_offset(key)
        replaced = first
        min_priority = 1 << 16
        for slot in range(4):
            index = first + 2 * slot
            stored = self.words[index + 1]
            if self.words[index] ^ stored == key:
                replaced = index
                break
            priority = 2 * get_depth(stored) + 1 if get_generation(stored) == self.generation else get_depth(stored)
            if priority < min_priority:
                min_priority = priority
                replaced = index
        entry |= ONE * self.generation << 48
        self.words[replaced] = key ^ entry
        self.words[replaced + 1] = entry

    def prefetch_eval(self, key: Bits) -> None:
        prefetch_word(self.eval_cache, (key >> 32) * self.eval_cache_size >> 32)

    def probe_eval(self, key: Bits) -> int:
        """Return the 16-bit value that `store_eval` cached for the position hash `key`, or 0 on a cache miss."""
        word = self.eval_cache[(key >> 32) * self.eval_cache_size >> 32]
        return word & 0xFFFF if word >> 16 == key & ALL >> 16 else 0

    def store_eval(self, key: Bits, value: int) -> None:
        self.eval_cache[(key >> 32) * self.eval_cache_size >> 32] = (key << 16 & ALL) | value

    def is_being_searched(self, key: Bits) -> bool:
        """Return whether a thread is searching the position with hash `key`.

        The result may be incorrect, which affects only the speed of the search.
        """
        return self.busy[key & BUSY_SLOTS - 1] == key

    def set_being_searched(self, key: Bits, busy: bool) -> None:
        self.busy[key & BUSY_SLOTS - 1] = key if busy else EMPTY

    def _get_bucket_offset(self, key: Bits) -> Bits:
        return ((key >> 32) * self.bucket_count >> 32) * BUCKET_WORDS
