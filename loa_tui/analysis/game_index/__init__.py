"""SQLite indexes of large game files and directories, stored in the data directory. The UI calls them databases."""
