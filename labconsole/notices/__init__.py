"""Every warning is a record with fields, and this package words it. No code reads a message.

The sampler's process imports this package, so it uses only the standard library.
"""
