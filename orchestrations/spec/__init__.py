"""The language of definitions: their shapes, their expressions and what makes them valid.

Pure: no Django, clock, randomness or I/O, so the kernel can use all of it.
"""
