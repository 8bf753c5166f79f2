"""Runs a request on arrays, and caches what it binds."""
