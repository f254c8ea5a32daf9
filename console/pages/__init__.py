"""What all pages share: components, navigation, form fields and live updates. docs/pages.md shows how to use them.

Pages read projections and dispatch their actions. They hold no rule about goals.
"""
