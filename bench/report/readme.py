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
    "FFT over length": "1-D FFTs over a range of lengths",
    "fused pipelines": "fused filters, convolutions and centred FFTs",
    "fused loops": "loop bodies under `@rocmini.fuse`",
    "signals": "signal processing",
    "signals, other shapes": "… on other shapes",
    "filters": "time-domain and image filters, under the switch",
    "filters, other shapes": "… on other shapes and short filters",
    "non-uniform FFTs, over sigpy": "2-D non-uniform FFTs, compared with sigpy",
    "transpose": "transposes",
    "A @ x, float64": "sparse matrix times vector",
    "A.optimize() @ x, float64": "… after `A.optimize()`",
    "shared: A @ x, float64": "… with [shared indices](docs/sparse.md#shared-indices)",
    "shared: A.T @ x, float64": "… transposed, with shared indices",
    "A @ X, 16 columns, float64": "sparse matrix times 16 vectors",
    "A @ B": "sparse matrix times sparse matrix",
    "solvers": "Krylov solvers",
    "spectra": "`eigsh` and `svds`",
    "multigrid": "Poisson's equation by `amg` with its setup, compared with plain `cg`",
    "tocsc": "conversion from CSR to CSC",
    "A[rows]": "selecting rows of a sparse matrix",
    "constructor, then sum(axis=0)": "column sums of a new sparse matrix with short rows",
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
    header, rows = _rows(_section(page, "Summary"))
    timed = {name: cells[:3] for name, cells in rows.items() if cells[1:] and cells[1]}
    shown = {name: title for name, title in FAMILIES.items() if name in timed}
    losses = [name for name, (_, mean, _) in timed.items() if float(mean) < 1]
    shown |= {name: f"`{name}`" for name in losses if name not in shown}
    if not shown:
        return []
    lines = [f"| operation | cases | speed-up {header[1]} | worst case |", "|---|--:|--:|--:|"]
    lines += ["| {} | {} | {}× | {}× |".format(title, *timed[n]) for n, title in shown.items()]
    return ["\n".join(lines)]


def _programs(page):
    _, rows = _rows(_section(page, "Whole programs"))
    if not rows:
        return []
    text = "Eight unedited programs from other projects get these speed-ups under the switch:"
    lines = ["| time of | mean | worst |", "|---|--:|--:|"]
    lines += [f"| {name} | {mean}× | {worst}× |" for name, (mean, worst, _) in rows.items()]
    return [text, "\n".join(lines)]


def _calls(page):
    header, rows = _rows(_section(page, "The switch"))
    if "speed-up" not in header:
        return []
    ratios = {name: cells[header.index("speed-up")] for name, cells in rows.items()}
    worst = min((name for name in ratios if ratios[name]), key=lambda name: float(ratios[name]))
    call = worst.partition(", ")[0]  # without its size
    return [f"The switch's worst single call is `{call}`, at {ratios[worst]}×."]


def headlines(page):
    """The README's figures, from the text of the benchmark page. What it lacks is left out."""
    hardware = _section(page, "Hardware").partition("\n\n")[0]
    meaning = "Each speed-up is a geometric mean, and a value below 1 is a loss."
    introduction = _wrapped(f"{hardware} {meaning}")
    return "\n\n".join([introduction, *_families(page), *_programs(page), *_calls(page)])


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
