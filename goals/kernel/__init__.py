"""The rules of goals and cases, as pure functions: `decide` turns a command into events, `fold` applies one.

No Django, clock, randomness or I/O. Live operation, replay, rehearsal and the simulation all run this one kernel.
"""
