"""What a support desk does around its cases: it keeps `customers` and the queue's `tabs`, and writes first or imports.

`opening` and `importing` make their cases through the engine.
"""
