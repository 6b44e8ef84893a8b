"""Pixel graphics: terminal capability detection, tile painting, and the sixel and kitty protocols.

Only the painting and protocol modules import Pillow, and a local session imports them only when it first draws an
image.
"""
