"""A picklable job and a list of its parts go in; the parts' results come out, from Dask's workers if a command has any.

Dask is imported only when a scheduler is named.
"""
