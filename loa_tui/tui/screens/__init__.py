"""TUI screens. Each composes widgets, declares key bindings, and forwards user actions to the domain packages."""
