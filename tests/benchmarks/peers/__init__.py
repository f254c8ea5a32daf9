"""Restate, DBOS and Temporal on the workloads of `workloads.py`. `make peers` runs them and Outlast in turn.

Each `*_peer.py` runs in an environment of its own, takes a workload's name, and prints one line of JSON.
"""
