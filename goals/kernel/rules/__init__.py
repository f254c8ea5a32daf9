"""One subject to a file. A rule answers commands, names its deadlines, and reacts to the state as it stands.

Rules never import each other: what several need is a move in `goals.kernel.moves` or `goals.kernel.replies`, and
`goals.kernel.decide` fixes the order in which they settle.
"""
