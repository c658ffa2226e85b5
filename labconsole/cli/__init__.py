"""Each command's file parses, calls and prints, and imports its work only when it is run."""
