"""Models from outside labconsole: importing them, and what they need in order to run."""
