"""The goals list, the goal page, and the parts of it that other pages use through `{% load goal_ui %}`.

`why` and `wording` put a goal into words, `drawing` and `timeline` into pictures, and `controls` offers its actions.
Each part takes a kernel `Turn`, so it works alike on a live goal, a replay and a rehearsal. None holds a rule.
"""
