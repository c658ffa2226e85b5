"""The commands. Each file parses, calls and prints, and imports its work only when run."""
