"""The tables of whole programs. Each measurement has a plain and a switched time."""

import statistics

PROCESS, FIRST, SLOWEST, USUAL, ALL = range(5)  # as `test_programs.py` records them
MEASURES = {
    "whole process, caches empty": ("cold", PROCESS),
    "whole process, kernels on disk": ("stored", PROCESS),
    "first solve, caches empty": ("cold", FIRST),
    "first solve, kernels on disk": ("stored", FIRST),
    "all 24 solves, caches empty": ("cold", ALL),
    "all 24 solves, kernels on disk": ("stored", ALL),
    "later solves": ("stored", USUAL),
    "later solves, at large sizes": ("large", USUAL),
}


def summary(programs):
    """A header and rows."""
    rows = []
    for title, (caches, measure) in MEASURES.items() if programs else ():
        ratios = {
            p["program"]: p[caches]["plain"][measure] / p[caches]["switched"][measure]
            for p in programs
        }
        worst = min(ratios, key=ratios.get)
        rows.append([title, statistics.geometric_mean(ratios.values()), ratios[worst], worst])
    return ["time of", "speed-up", "worst", "worst program"], rows


def times(programs, caches, columns):
    """`columns` maps a title to a measure. Its unit is the title's last word."""
    header = ["program", *(f"{title}{side}" for title in columns for side in ("", " (CuPy)"))]
    rows = [
        [p["program"]]
        + [
            p[caches][side][measure] * (1000 if title.endswith("ms") else 1)
            for title, measure in columns.items()
            for side in ("switched", "plain")
        ]
        for p in programs
    ]
    return header, rows


def cold(programs):
    columns = {"process, s": PROCESS, "first solve, s": FIRST, "slowest later, ms": SLOWEST}
    return times(programs, "cold", columns)


def stored(programs):
    columns = {"process, s": PROCESS, "first solve, ms": FIRST, "slowest later, ms": SLOWEST}
    return times(programs, "stored", columns)


def later(programs):
    header, rows = ["program"], [[p["program"]] for p in programs]
    for title, caches in ("everyday", "stored"), ("large", "large"):
        header += f"{title}, ms", "CuPy, ms", "speed-up"
        for row, p in zip(rows, programs):
            ours, plain = (1000 * p[caches][side][USUAL] for side in ("switched", "plain"))
            row += ours, plain, plain / ours
    return header, rows


def scripts(found):
    header = ["script", "caches empty, s", "CuPy, s", "kernels on disk, s", "CuPy, s"]
    pairs = [(caches, side) for caches in ("cold", "stored") for side in ("switched", "plain")]
    return header, [[s["script"], *(s[caches][side] for caches, side in pairs)] for s in found]
