"""Kernels for CuPy's state of `sosfilt`: each section's last two inputs and last two outputs."""

from rocmini.primitives.map import Map

# A thread for each section of each signal. It turns the section's history into SciPy's state.
TO_STATE = Map(
    "section_state",
    "raw S sos, raw T history, int64 sections",
    "T first, T second",
    """const i64 row = i % sections * 6, at = 4 * i;
    first = history[at + 1] * sos[row + 1] + history[at] * sos[row + 2]
            - history[at + 3] * sos[row + 4] - history[at + 2] * sos[row + 5];
    second = history[at + 1] * sos[row + 2] - history[at + 3] * sos[row + 5]""",
)
# A thread for each signal. It filters one item, and updates both the state and the history.
LAST_STEP = Map(
    "section_step",
    "raw S sos, int64 sections",
    "T item, raw T state, raw T history",
    """for (i64 s = 0; s < sections; s++) {
      const i64 row = 6 * s, own = 2 * (i * sections + s), at = 2 * own;
      const T x = item, y = item = x * sos[row] + state[own];
      state[own] = state[own + 1] + x * sos[row + 1] - y * sos[row + 4];
      state[own + 1] = x * sos[row + 2] - y * sos[row + 5];
      history[at] = history[at + 1], history[at + 1] = x;
      history[at + 2] = history[at + 3], history[at + 3] = y;
    }""",
)
