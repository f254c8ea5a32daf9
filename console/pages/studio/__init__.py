"""The editor for an orchestration's draft and for a workflow's steps.

The browser holds the document as opaque text and sends it back with one edit at a time. `session` applies the edit and
saves, `sheets` is what differs between the two editors, and `forms/` describes the inspector.
"""
