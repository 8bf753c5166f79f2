"""The C++ that hands a sweep's hooks to its kernel."""

from typing import Any

from rocmini.fft._planning.sweeps import Stream, Sweep
from rocmini.fft._problem.hooks import Apply, Hook, HookChain, Operand
from rocmini.primitives import formulas
from rocmini.runtime.declarations import I64, Struct, c_type

_ARGUMENTS = "const Job& job, const Arrays& arrays, const Offsets& at, u32 repeat = 0"


def _loads_for_sines(site: tuple[str, HookChain]) -> bool:
    name, chain = site
    return any(
        isinstance(hook, Apply)
        and (name == "load" or hook.reads)
        and any(term.name in formulas.PERIODIC for term in hook.formula)
        for hook in chain
    )


class HookText:
    """Defines a type and a function for each site, such as `LoadHooks load_hooks(...)`."""

    def __init__(self, sweep: Sweep, point_strides: list[int]) -> None:
        self.slots: list[str] = []  # those of HOOK_PARAMETERS
        self.structs: dict[str, Struct] = {}  # the hooks' part of the `Job`
        self.values: dict[str, Any] = {}
        self._strides, self._files = point_strides, {Hook.FILE: None}
        self._parameters: dict[str, str] = {}
        self._stream, self._generated, self._repeats = len(Stream), list[str](), ""
        across = sweep.plane_hooks
        sites = {**sweep.hooks._asdict(), "load_plane": across.load, "store_plane": across.store}
        functions = [self._function(site, chain) for site, chain in sites.items()]
        typed = [f"{kind} {name}" for name, kind in self._parameters.items()]
        lines = [
            *(f'#include "{file}"' for file in self._files),
            formulas.header(may_branch=not any(map(_loads_for_sines, sites.items())))
            * bool(self._generated),
            "#define HOOK_PARAMETERS "
            + "".join(f"{t.replace('*', '* __restrict__')}, " for t in typed),
            *[f"#define REPEATS {self._repeats}"] * bool(self._repeats),
            *["#define MIDDLE_WRITES"]
            * any(isinstance(hook, Apply) and hook.writes for hook in sweep.hooks.middle),
            "#define HOOK_ARRAYS " + ", ".join(self._parameters),
            "struct Arrays { " + "".join(f"{text}; " for text in typed) + "};",
        ]
        self.text = "\n".join([*lines, *self._generated, *functions])

    def _function(self, site: str, chain: HookChain) -> str:
        hooks = [self._hook(f"{site}_{number}", hook) for number, hook in enumerate(chain)]
        kind, value = f"{site.title().replace('_', '')}Hooks", "{}"
        for _, first in reversed(hooks):
            value = f"{{{first}, {value}}}"
        return (
            f"using {kind} = HookChain<{', '.join(name for name, _ in hooks)}>;\n"
            f"DEVICE {kind} {site}_hooks({_ARGUMENTS}) {{ return {value}; }}"
        )

    def _hook(self, key: str, hook: Hook) -> tuple[str, str]:
        """The hook's C++ type and its initializer."""
        name, self._files[hook.FILE] = type(hook).__name__, None
        fields = hook.fields
        if hook.repeats:
            fields, self._repeats = {**fields, "repeats": hook.repeats}, f"u32(job.{key}.repeats)"
        if fields:
            self.structs[key] = Struct(f"{name}Fields_{key}", tuple((f, I64) for f in fields))
            self.values[key] = fields
        if isinstance(hook, Apply):
            return self._apply_hook(key, hook)
        kinds = [f"{name}Fields_{key}"] * bool(fields)
        kinds += [f"{constant:d}" for constant in hook.constants]
        values = ["{}", *[f"job.{key}"] * bool(fields)]
        for operand in hook.operands:
            kind, value = self._operand(operand, operand.is_written)
            kinds += [kind] * bool(operand.name)
            values.append(value)
        values += ["repeat"] * hook.KNOWS_REPEAT
        return (
            (f"{name}<{', '.join(kinds)}>", f"{{{', '.join(values)}}}") if kinds else (name, "{}")
        )

    def _operand(self, operand: Operand, is_written: bool, start: str = "") -> tuple[str, str]:
        stream, self._stream = self._stream, self._stream + 1
        if not operand.name:
            return "i64", f"at[{stream}]"
        item = "const " * (not is_written) + c_type(operand.dtype)
        start = self._parameter(operand.name, f"{item}*") + start
        kind = f"Operand<{item}, {int(self._strides[stream] == 1)}>"
        return kind, f"{{{start} + at[{stream}], job.stride[{stream}]}}"

    def _parameter(self, slot: str, kind: str) -> str:
        name = f"given_{len(self.slots)}"
        self.slots.append(slot)
        self._parameters[name] = kind
        return f"arrays.{name}"

    def _apply_hook(self, key: str, hook: Apply) -> tuple[str, str]:
        members, values = [], ["{}"]
        for i, operand in enumerate(hook.operands):
            start = f" + job.{key}.start_{i}" if operand.start else ""
            kind, value = self._operand(operand, i >= len(hook.reads), start)
            members.append(f"{kind} operand_{i};")
            values.append(value)
        for i, (slot, dtype) in enumerate(hook.scalars):
            members.append(f"{c_type(dtype)} scalar_{i};")
            values.append(self._parameter(slot, c_type(dtype)))
        writes = enumerate(hook.writes, len(hook.reads))
        self._generated += [
            f"struct Apply_{key} : Hook {{",
            f"static constexpr bool BYPASSES = {int(hook.bypasses)};",
            *members,
            "template <class Value> DEVICE Value apply(u32 i, Value value) const {",
            formulas.statements(hook.formula, "op::loaded({}[i])"),
            *(f"operand_{i}[i] = t{term};" for i, (term, _) in writes),
            f"return op::as<Value>({'value' if hook.result is None else f't{hook.result}'}); }}}};",
        ]
        return f"Apply_{key}", f"{{{', '.join(values)}}}"
