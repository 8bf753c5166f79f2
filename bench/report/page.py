"""Fills page.md with tables and plots."""

from pathlib import Path
from string import Template

from . import plots, programs
from .results import mean_and_worst, speed_up

PRODUCTS = ["A @ x", "A.optimize() @ x", "A.T @ x", "A @ X, 16 columns"]


def _table(header, rows):
    if not rows:
        return "Not measured in this run."
    # A column that no row fills is left out.
    used = [i for i in range(len(header)) if any(row[i] is not None for row in rows)]
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(_cell(line[i]) for i in used)} |" for line in lines)


def _cell(value):
    if isinstance(value, float):
        return f"{value:.2f}" if value < 20 else f"{value:.0f}"
    return "" if value is None else str(value).strip()


def _summary(results, groups):
    """`groups` maps a row's title to the families in it."""
    rows = [
        [title, len(cases), *mean_and_worst(cases), *mean_and_worst(cases, "vkfft")]
        for title, families in groups.items()
        if (cases := results.cases(*families))
    ]
    header = ["family", "cases", f"over {results.peer}", "worst", "over VkFFT", "worst"]
    return _table(header, rows)


def _each(results, prefix):
    return {name.removeprefix(prefix).strip(): [name] for name in results.named(prefix)}


def _cases(results, cases, peer=None):
    def row(case):
        times = [1e6 * case[who] if who in case else None for who in ("rocmini", "peer", "vkfft")]
        copies = case["rocmini"] / case["floor"] if "floor" in case else None
        peaks = [
            round(case[k] / 1e6) if k in case else None for k in ("rocmini_bytes", "peer_bytes")
        ]
        return [case["case"], *times, speed_up(case), copies, *peaks]

    peer = peer or results.peer
    times = ["µs", f"{peer}, µs", "VkFFT, µs"]
    header = ["case", *times, "speed-up", "time in copies", "MB", f"{peer}, MB"]
    return _table(header, list(map(row, cases)))


def _loops(results, families):
    def row(case):
        megabytes = [
            round(case[k] / 1e6) if k in case else None for k in ("rocmini_bytes", "peer_bytes")
        ]
        ratios = speed_up(case), speed_up(case, "jax")
        return [case["case"], 1e6 * case["rocmini"], *ratios, case.get("kernels"), *megabytes]

    header = [
        "loop",
        "µs",
        f"over {results.peer}",
        "over `jax.jit`",
        "kernels",
        "MB",
        f"{results.peer}, MB",
    ]
    return _table(header, list(map(row, results.cases(*families))))


def _by_matrix(results, prefix=""):
    columns = [f"{prefix}{p}, {dtype}" for dtype in ("float64", "float32") for p in PRODUCTS]
    columns = [name for name in columns if results.cases(name)]
    rows = {}
    for name in columns:
        outside = [
            c | {"case": c["family"]} for c in results.cases("power-law graph") if c["case"] == name
        ]
        for case in results.cases(name) + outside:
            ratio = f" ({speed_up(case):.2f})" if "peer" in case else ""
            rows.setdefault(case["case"], {})[name] = f"{1e6 * case['rocmini']:.0f}{ratio}"
    return _table(
        ["matrix", *(name.removeprefix(prefix) for name in columns)],
        [[name, *map(row.get, columns)] for name, row in rows.items()],
    )


def _slowdowns(results, model, groups):
    rows = []
    for title, families in groups.items():
        if cases := [case for case in results.cases(*families) if model in case]:
            worst = max(cases, key=lambda case: speed_up(case, model))
            mean = mean_and_worst(cases, model)[0]
            rows.append([title, len(cases), mean, speed_up(worst, model), worst["case"]])
    return _table(["family", "cases", "slowdown", "worst", "worst case"], rows)


def _titled(results, prefix):
    return [
        case | {"case": f"{case['family'].removeprefix(prefix)}: {case['case']}"}
        for case in results.cases(prefix)
    ]


def write_page(results, folder):
    (folder / "pictures").mkdir(parents=True, exist_ok=True)

    def picture(name, draw, groups):
        panels = {
            title: cases for title, names in groups.items() if (cases := results.cases(*names))
        }
        if not panels:
            return ""
        draw(panels, results.peer, folder / f"pictures/{name}.png")
        return f"![{name.replace('_', ' ')}](pictures/{name}.png)"

    def cases(*families, peer=None):
        return _cases(results, results.cases(*families), peer)

    def plain(*families):
        return {name: [name] for name in families}

    fused = "fused pipelines", "fused pipelines, other shapes"
    signals = "signals", "signals, other shapes"
    filters = "filters", "filters, other shapes"
    loops = "fused loops", "fused loops, others"
    transposes = "transpose", "transpose, other shapes"
    text = Template(Path(__file__).with_suffix(".md").read_text("utf-8")).substitute(
        peer=results.peer,
        hardware="The figures were measured on one {device}, with {versions}.".format(
            **results.machine
        ),
        summary=_summary(
            results,
            {
                "FFT": ["FFT:"],
                **{f"… {title}": names for title, names in _each(results, "FFT:").items()},
                "FFT over length": ["FFT over length:"],
                **plain("FFT of random shapes", *loops, *fused, *signals, *filters),
                **plain(*transposes),
                **plain(*(f"{p}, {dtype}" for dtype in ("float64", "float32") for p in PRODUCTS)),
                **plain(*results.named("shared:")),
                **_each(results, "structure:"),
                **plain("solvers", "spectra", "multigrid"),
                "non-uniform FFTs, over sigpy": ["nufft"],
                "a radial loss, over torchkbnufft": ["PyTorch, radial loss"],
                "matmul with gradients, over PyTorch": ["PyTorch, matmul"],
            },
        ),
        length_plot=picture(
            "fft_over_length", plots.over_length, _each(results, "FFT over length:")
        ),
        length_losses=_cases(
            results, [c for c in results.cases("FFT over length:") if (speed_up(c) or 1) < 0.97]
        ),
        fft=cases("FFT:"),
        crowded=_slowdowns(
            results, "crowded", {"FFT": ["FFT:"], "filters": fused, **plain("A @ x, float64")}
        ),
        no_cub=_slowdowns(
            results,
            "no_cub",
            {
                **_each(results, "structure:"),
                **plain("solvers", "cost of optimize()", "csr2ell", "level 1 and ell_width"),
            },
        ),
        first_call=_table(
            ["length", "passes over memory", "with empty caches, s", "in a later process, ms"],
            [
                [c["length"], int(c["passes"]), c["cold"], round(1e3 * c["later"])]
                for c in results.first_calls
            ],
        ),
        new_shapes=_table(
            ["loop", "s", "kernels", f"{results.peer}, s"],
            [[c["loop"], c["seconds"], int(c["kernels"]), c["plain"]] for c in results.loops],
        ),
        fused_plot=picture("fused_pipelines", plots.by_case, {"fused pipelines": fused}),
        fused=cases(*fused),
        signals=cases(*signals),
        filters=cases(*filters),
        small_filters=cases("filters, small arrays"),
        cucim=cases("cuCIM"),
        nufft=cases("nufft", peer="sigpy"),
        nufft_alone=cases("against the padded FFT", peer="the FFT"),
        torch_nufft=cases("PyTorch, radial loss", peer="torchkbnufft"),
        torch_matmul=cases("PyTorch, matmul", peer="PyTorch"),
        loops=_loops(results, loops),
        examples=cases("examples"),
        recording=cases("recording"),
        transpose_plot=picture("transposes", plots.by_case, {"transposes": transposes}),
        transposes=cases(*transposes),
        twiddle=cases("transpose_twiddle"),
        product_plot=picture("products", plots.by_case, {p: [f"{p}, float64"] for p in PRODUCTS}),
        products=_by_matrix(results),
        shared=_by_matrix(results, "shared: "),
        blocks=cases("A @ X, other blocks"),
        ell=cases("ELL A @ x"),
        optimizing=cases("cost of optimize()", peer="50 products"),
        solvers=cases("solvers", "spectra", "direct solvers"),
        lobpcg=cases("lobpcg"),
        beside_the_host=cases("beside the host", peer="SciPy"),
        multigrid=cases("multigrid"),
        beside_jacobi=cases("multigrid beside Jacobi", peer="Jacobi"),
        block_cycles=cases("multigrid block", peer="10 cycles"),
        updating=cases("multigrid update", peer="the setup"),
        structure=_cases(results, _titled(results, "structure:")),
        level1=cases("level 1 and ell_width"),
        csr2ell=cases("csr2ell", peer="the copy"),
        switch=cases("the switch"),
        programs=_table(*programs.summary(results.programs)),
        programs_later=_table(*programs.later(results.programs)),
        programs_cold=_table(*programs.cold(results.programs)),
        programs_stored=_table(*programs.stored(results.programs)),
        scripts=_table(*programs.scripts(results.scripts)),
        small=cases("small calls"),
    )
    (folder / "benchmarks.md").write_text(text, "utf-8")
    return folder / "benchmarks.md"
