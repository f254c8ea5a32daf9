"""The reports page. `goals.reports` does the counting; here it becomes charts, tables and CSV."""
