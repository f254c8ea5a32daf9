"""Answers as JSON, in the shapes that Tandem's client reads.

That client rejects unknown fields. So goal, link, handoff, wait and event records, and the envelopes around them,
never gain one: what we add rides in their `metadata` or `payload`, in the projection, or on routes of our own.
"""
