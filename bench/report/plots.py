"""Times in units of the floor, which is a copy of the fewest bytes that the job must move."""

from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter

STYLES = {"peer": ("#555555", "s"), "vkfft": ("#2a7fbf", "^"), "rocmini": ("#d1342f", "o")}


def _series(cases, peer):
    """(label, colour, marker, the cases, their times over the floor)"""
    for who, style in STYLES.items():
        if timed := [case for case in cases if who in case and "floor" in case]:
            label = {"peer": peer, "vkfft": "VkFFT"}.get(who, who)
            yield label, *style, timed, [case[who] / case["floor"] for case in timed]


def _log_passes(axis):
    axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter(NullFormatter())
    low, high = axis.get_view_interval()
    ticks = (0.75, 1, 1.5, 2, 3) if high < 4 else (0.5, 1, 2, 3, 5, 10, 20, 50)
    axis.set_ticks([tick for tick in ticks if low <= tick <= high])


def over_length(panels, peer, path):
    figure = Figure((10, 3.4), layout="constrained")
    row = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
    for axes, (title, cases) in zip(row, panels.items()):
        for label, colour, marker, timed, passes in _series(cases, peer):
            lengths = [case["length"] for case in timed]
            axes.loglog(lengths, passes, color=colour, marker=marker, ms=3.5, lw=1, label=label)
        axes.axhline(1, color="black", lw=0.8, ls=":", label="one copy")
        axes.set(title=title, xlabel="length")
        axes.grid(alpha=0.25)
    row[0].set(ylabel="time, in copies (lower is better)", ylim=(0.85, None))
    _log_passes(row[0].yaxis)
    row[0].legend(frameon=False)
    figure.savefig(path, dpi=100)


def by_case(panels, peer, path):
    """Panels share their cases."""
    names = list(dict.fromkeys(case["case"] for cases in panels.values() for case in cases))
    figure = Figure((10, 1.3 + 0.22 * len(names)), layout="constrained")
    row = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
    for axes, (title, cases) in zip(row, panels.items()):
        for label, colour, marker, timed, passes in _series(cases, peer):
            places = [names.index(case["case"]) for case in timed]
            axes.semilogx(passes, places, color=colour, marker=marker, ms=5, ls="", label=label)
        axes.axvline(1, color="black", lw=0.8, ls=":", label="the copy floor")
        axes.set_title(title, fontsize=10)
        axes.grid(alpha=0.25)
        _log_passes(axes.xaxis)
    row[0].set_yticks(range(len(names)), names, fontsize=8)
    row[0].invert_yaxis()
    figure.supxlabel("time, in copies (lower is better)", fontsize=10)
    figure.legend(
        *row[0].get_legend_handles_labels(), loc="outside upper right", ncols=4, frameon=False
    )
    figure.savefig(path, dpi=100)
