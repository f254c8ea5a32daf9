"""Getting in: the first admin, invitations, passwords, two-factor, single sign-on, and the guard of every page.

django-allauth does the signing in. The API uses tokens and nothing from here.
"""
