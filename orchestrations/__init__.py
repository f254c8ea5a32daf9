"""What may run: workflows, drafts and published versions, and who owns them. Imports neither `goals` nor `console`."""
