"""Mail coming in. Three doors (`api`, `polling`, `providers`) hand bytes to `reading`, and its result to `receiving`.

Cases are written only through the engine. This app's own tables hold mailboxes and each mail as it came.
"""
