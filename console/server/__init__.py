"""The process around Django: the ASGI front, streams and long polls, and the workers that `serve` embeds.

Views import only `responses`. Nothing here knows about goals beyond the wakes of `goals.live`.
"""
