"""The Textual user interface. It handles display and input only; game logic lives in the layers below it."""
