"""The queue and the case page. They read through `goals` and write through `goals.engine`."""
