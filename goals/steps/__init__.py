"""Effects: what `http`, `agent` and `mcp` steps do outside. `egress` is the only outbound HTTP in Outlast.

Nothing here imports the engine or writes to a goal. An executor is handed its work and returns what happened.
"""
