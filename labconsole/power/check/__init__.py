"""`labconsole meter --check`: tests a meter against a known load, and remembers the outcome."""
