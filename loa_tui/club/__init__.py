"""Multiplayer features of a server: members, their devices, the lobby, live games and administration."""
