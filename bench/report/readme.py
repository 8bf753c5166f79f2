"""Copies the headline figures from docs/benchmarks.md to the README. It needs no GPU.

python -m bench.report.readme
"""

import re
import textwrap
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGE, README = ROOT / "docs/benchmarks.md", ROOT / "README.md"
START = "<!-- Generated from docs/benchmarks.md by `python -m bench.report.readme`. -->\n"
END = "<!-- End of the generated figures. -->\n"

# Rows of the page's summary, and what the README calls them. Any other family that loses on
# average is listed too, under its own name.
FAMILIES = {
    "FFT": "FFTs of all kinds",
    "… forward, powers of two": "… forward FFTs of power-of-two lengths alone",
    "fused pipelines": "fused filters, convolutions and centred FFTs",
    "fused loops": "loop bodies under `@rocmini.fuse`",
    "signals": "signal processing",
    "filters": "time-domain and image filters",
    "A @ x, float64": "sparse matrix times vector",
    "A @ X, 16 columns, float64": "sparse matrix times 16 vectors",
    "A @ B": "sparse matrix times sparse matrix",
    "constructor, then sum(axis=0)": "column sums of a new sparse matrix with short rows",
    "solvers": "Krylov solvers",
    "spectra": "`eigsh` and `svds`",
    "multigrid": "`amg` with its setup, over plain `cg`",
    "a radial loss, over torchkbnufft": "a non-uniform FFT with its gradient, over torchkbnufft",
    "matmul with gradients, over PyTorch": "a sparse product with its gradients, over PyTorch",
}
# Rows of the page's table of whole programs.
PROGRAMS = {
    "later solves": "eight unedited programs under the switch, once they are warm",
    "later solves, at large sizes": "… at large sizes",
    "first solve, kernels on disk": "… their first solve, with kernels on disk",
    "all 24 solves, caches empty": "… their first 24 solves, with empty caches",
    "whole process, caches empty": "… a whole process with one solve, with empty caches",
}


def _wrapped(text):
    return textwrap.fill(text, 100, break_on_hyphens=False)


def _section(page, title):
    return page.partition(f"\n## {title}\n")[2].partition("\n#")[0].strip()


def _rows(section):
    """The header of the section's table, and the other cells of each row by its first."""
    lines = [line[2:-2].split(" | ") for line in section.splitlines() if line.startswith("| ")]
    return lines[0][1:] if lines else [], {name: cells for name, *cells in lines[2:]}


def _families(page):
    _, rows = _rows(_section(page, "Summary"))
    timed = {name: cells[1:3] for name, cells in rows.items() if cells[1:] and cells[1]}
    shown = {name: title for name, title in FAMILIES.items() if name in timed}
    losses = [name for name, (mean, _) in timed.items() if float(mean) < 1]
    shown |= {name: f"`{name}`" for name in losses if name not in shown}
    return [(title, *timed[name]) for name, title in shown.items()]


def _programs(page):
    _, rows = _rows(_section(page, "Whole programs"))
    return [(title, *rows[name][:2]) for name, title in PROGRAMS.items() if name in rows]


def _calls(page):
    header, rows = _rows(_section(page, "The switch"))
    if "speed-up" not in header:
        return []
    ratios = {name: cells[header.index("speed-up")] for name, cells in rows.items()}
    worst = min((name for name in ratios if ratios[name]), key=lambda name: float(ratios[name]))
    call = worst.partition(", ")[0]  # without its size
    return [(f"the switch's worst single call, `{call}`", ratios[worst], ratios[worst])]


def headlines(page):
    """The README's figures, from the text of the benchmark page. What it lacks is left out."""
    hardware = _section(page, "Hardware").partition("\n\n")[0]
    meaning = "Each speed-up is a geometric mean, over CuPy unless the row says otherwise."
    parts = [_wrapped(f"{hardware} {meaning} A value below 1 is a loss.")]
    if rows := [*_families(page), *_programs(page), *_calls(page)]:
        lines = ["| {} | {}× | {}× |".format(*row) for row in rows]
        parts.append("\n".join(["| operation | speed-up | worst case |", "|---|--:|--:|", *lines]))
    return "\n\n".join(parts)


def refreshed(readme, page):
    """The README's text, with the block between its two markers rewritten."""
    block = re.compile(f"{re.escape(START)}.*?{re.escape(END)}", re.DOTALL)
    text, count = block.subn(lambda _: f"{START}\n{headlines(page)}\n\n{END}", readme)
    if count != 1:
        raise ValueError(f"the README must have one block between these lines:\n{START}{END}")
    return text


def refresh():
    README.write_text(refreshed(README.read_text("utf-8"), PAGE.read_text("utf-8")), "utf-8")
    return README


if __name__ == "__main__":
    print(f"Wrote {refresh()}")
