"""Plans, and the runner that carries them out."""
