"""One run of a Krylov method, which finds a correction to an iterate, and can be retraced."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from rocmini.runtime.executor import Array
from rocmini.sparse.linalg._problem.systems import Iterate, System, amplified
from rocmini.sparse.linalg._problem.tolerances import power_of_two_near, times

from .methods import Method, Run, Status
from .recurrences import Progress, Recurrence, begun
from .stages import batch_size

Callback = Callable[[Array], Any] | None


class Attempt(NamedTuple):
    """All that decides a run's iterates, so that they can be made again."""

    method: Method
    system: System
    scaled: System  # what the run multiplies by: its A is `gain` times the system's
    gain: float
    start: Iterate
    target: float
    breakdowns: int
    looks: list[Progress]  # so far, with residuals in the system's units

    def rescaled(self, of_a: float, of_m: float) -> "Attempt":
        """With these gains."""
        A, M, _, b = self.system
        scaled = System(amplified(A, of_a), M and amplified(M, of_m), None, b)
        return self._replace(scaled=scaled, gain=of_a)

    def _begun(self) -> tuple[Recurrence, float]:
        """A run sees a residual of about 1, whose products neither overflow nor vanish."""
        scale = power_of_two_near(self.start.error)
        r = times(self.start.r, 1 / scale, self.system.b.dtype)
        run = Run(self.scaled, r, self.target / scale, self.breakdowns)
        return begun(self.method, run, scale * self.gain), scale

    def made(self, limit: int, callback: Callback) -> tuple[Array, Array]:
        """The correction with the least residual by the recurrence, and the last one."""
        (recurrence, scale), progress = self._begun(), Progress()
        may_run_ahead = self.scaled.is_native and callback is None
        while progress.status == Status.RUNNING and (done := progress.iterations) < limit:
            progress = recurrence.advance(batch_size(done, limit, may_run_ahead))
            self.looks.append(progress._replace(least=progress.least * scale))
            if callback is not None and progress.iterations > done:
                callback(self.system.A.to_caller(self.start.plus(recurrence.x())))
        best = recurrence.x(best=True)
        return best, best if progress.is_best else recurrence.x()

    def retraced(self, level: float) -> Iterator[Iterate]:
        """The start, and the iterates from a residual of `level` until the recurrence drifts."""
        yield self.start
        if self.looks[-1].least > level:
            return
        recurrence, scale = self._begun()
        progress = recurrence.progress
        for look in self.looks:
            if look.least > level:
                progress = recurrence.advance(look.iterations - progress.iterations)
        last = self.looks[-1].iterations
        while progress.status == Status.RUNNING and progress.iterations < last:
            progress = recurrence.advance(1)
            if (least := progress.least * scale) <= level:
                yield (found := self.system.measured(self.start.plus(recurrence.x().copy())))
                if progress.is_best and not found.error <= 2 * least:
                    return
