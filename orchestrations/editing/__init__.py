"""Edits to definitions as they are written, which keep their references whole, and how two people's edits merge.

Pure. It works on the JSON itself, so an edit cannot drop a field that it is not about.
"""
