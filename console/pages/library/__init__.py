"""The lists of orchestrations and workflows, and the ways to make, copy, import and export one."""
