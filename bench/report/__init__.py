"""Runs the benchmarks, and writes docs/benchmarks.md and its plots from their JSON."""
