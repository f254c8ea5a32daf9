"""What goes out: replies by mail, notifications, and events for subscribers.

`goals.store.outgoing` stores each of them with the event that causes it. This package sends them and says how it went.
It cannot import the engine: `goals.mailing` carries a reply between the two.
"""
