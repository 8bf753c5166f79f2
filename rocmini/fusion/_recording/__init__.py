"""Deferred arrays, and the tape on which their operations wait."""
