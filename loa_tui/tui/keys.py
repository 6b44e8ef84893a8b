"""Key bindings. Each `KeyBinding` defines a key's action, its label in the key bar and its text on the help screen."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import NamedTuple

type Action = Callable[[], object]

ARROWS = {"left": (-1, 0), "right": (1, 0), "up": (0, -1), "down": (0, 1)}
"""The screen step (dx, dy) of each arrow key."""
_VI_KEYS = {"h": "left", "j": "down", "k": "up", "l": "right"}
_DISPLAY_NAMES = {"escape": "Esc", "enter": "Enter", "tab": "Tab", "question_mark": "?"}


class KeyBinding(NamedTuple):
    """Actions, labels and flags for one key or a group of related keys.

    Screens rebuild their bindings on each key press, so flags such as `enabled` are plain booleans.
    """

    actions: Mapping[str, Action | None]
    """The action for each Textual key name. None passes the key to the focused widget."""
    label: str = ""
    """The key bar label. If empty, the binding is omitted from the key bar."""
    help: str = ""
    """The help text. If empty, the binding is omitted from the help screen."""
    enabled: bool = True
    """Whether the binding is currently enabled. The key bar shows only enabled bindings."""
    show_in_help: bool = True
    """Whether the help screen lists the binding, because it is or may become enabled."""
    run_when_disabled: bool = True
    """Whether the action also runs while disabled, in order to report the reason."""
    name: str = ""
    """The display name, if it differs from the first key's name."""
    always_visible: bool = False
    """Whether the binding stays in a key bar that is too narrow for all entries."""
    is_post_game: bool = False
    """Whether the binding applies after the game has ended. The help screen lists these last."""

    @property
    def display_name(self) -> str:
        first = next(iter(self.actions))
        return self.name or _DISPLAY_NAMES.get(first, first)


def add_vi_key_aliases(actions: Mapping[str, Action | None]) -> dict[str, Action | None]:
    """Return a copy of `actions` in which the vi keys h, j, k and l have the same actions as the corresponding arrow
    keys.
    """
    return {**actions, **{letter: actions[arrow] for letter, arrow in _VI_KEYS.items() if arrow in actions}}


def build_left_right_key_actions(on_step: Callable[[int], object]) -> dict[str, Action | None]:
    """Map right and `l` to `on_step(1)`, and left and `h` to `on_step(-1)`."""
    return add_vi_key_aliases({"right": partial(on_step, 1), "left": partial(on_step, -1)})


def find_action(bindings: Iterable[KeyBinding], key_name: str) -> Action | None:
    """Return the action that `bindings` assign to `key_name`, or None.

    The first enabled binding is used, or else the first disabled binding that has `run_when_disabled` set.
    """
    matching = [binding for binding in bindings if key_name in binding.actions]
    candidates = [binding for binding in matching if binding.enabled] or [
        binding for binding in matching if binding.run_when_disabled
    ]
    return candidates[0].actions[key_name] if candidates else None
