"""Node and time limits of a search, and its cancellation from another thread."""

try:
    import cython
except ImportError:
    from loa_tui.engine.kernel import nocython as cython

if not cython.compiled:
    from loa_tui.engine.kernel.bits import get_time, has_avx2

COMPILED: bool = cython.compiled
HAS_AVX2: bool = has_avx2
# The clock is read every CLOCK_MASK + 1 nodes, which is at most a millisecond in either build.
CLOCK_MASK = 1023 if cython.compiled else 1


class SearchLimits:
    def __init__(self, nodes: int | None = None, seconds: float | None = None) -> None:
        self.nodes = 0
        self.should_stop = False
        self.cancelled = False
        self.start_time = get_time()
        self.set_limits(nodes, seconds)

    def set_limits(self, nodes: int | None, seconds: float | None) -> None:
        """Set the node limit to `nodes` and the time limit to `seconds`. None means no limit.

        Both limits are measured from the creation of this object, not from this call.
        """
        self.max_nodes = 1 << 62 if nodes is None else nodes
        self.seconds = float("inf") if seconds is None else seconds
        self.should_stop = False
        # Check after the reset, so that a concurrent `cancel` is never overwritten.
        if self.cancelled:
            self.should_stop = True

    def cancel(self) -> None:
        self.cancelled = True
        self.should_stop = True

    def get_elapsed_seconds(self) -> float:
        return get_time() - self.start_time

    def increment_node_count(self) -> bool:
        """Increment the node count, and return whether the search must stop."""
        self.nodes += 1
        if self.nodes >= self.max_nodes or (
            not self.nodes & CLOCK_MASK and get_time() - self.start_time >= self.seconds
        ):
            self.should_stop = True
        return self.should_stop
