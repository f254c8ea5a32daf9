"""Has several commands share one transaction, and so one flush to disk. Each comes to what it would alone.

`batches` applies them, `lines` gathers the requests that arrive together, and `shared_commits` is what the API calls.
"""
