"""The C++ that hands a sweep's hooks to its kernel."""

from typing import Any

from rocmini.fft._planning.sweeps import Stream, Sweep
from rocmini.fft._problem.hooks import Hook, HookChain
from rocmini.runtime.declarations import I64, Struct, c_type

_ARGUMENTS = "const Job& job, const Arrays& arrays, const Offsets& at"


class HookText:
    """Defines a type and a function for each site, such as `LoadHooks load_hooks(...)`.

    A hook's struct is a template on its fields, if it has any, and then on its operands.
    """

    def __init__(self, sweep: Sweep, point_strides: list[int]) -> None:
        self.slots: list[str] = []  # the arrays in HOOK_PARAMETERS
        self.structs: dict[str, Struct] = {}  # the hooks' part of the `Job`
        self.values: dict[str, Any] = {}
        self._strides, self._files = point_strides, {Hook.FILE: None}
        self._pointers: dict[str, str] = {}
        across = sweep.plane_hooks
        sites = {**sweep.hooks._asdict(), "load_plane": across.load, "store_plane": across.store}
        functions = [self._function(site, chain) for site, chain in sites.items()]
        pointers = self._pointers.items()
        lines = [
            *(f'#include "{file}"' for file in self._files),
            "#define HOOK_PARAMETERS " + "".join(f"{t} __restrict__ {n}, " for n, t in pointers),
            "#define HOOK_ARRAYS " + ", ".join(self._pointers),
            "struct Arrays { " + "".join(f"{t} {n}; " for n, t in pointers) + "};",
        ]
        self.text = "\n".join([*lines, *functions])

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
        """Its type and its value."""
        name, types, members = type(hook).__name__, [], ["{}"]
        self._files[hook.FILE] = None
        if fields := hook.fields:
            self.structs[key] = Struct(f"{name}Fields", tuple((field, I64) for field in fields))
            self.values[key] = fields
            types.append(f"{name}Fields")
            members.append(f"job.{key}")
        for operand in hook.operands:
            stream, item = len(Stream) + len(self.slots), c_type(operand.dtype)
            self.slots.append(operand.name)
            self._pointers[f"operand_{stream}"] = f"const {item}*"
            types.append(f"Operand<{item}, {int(self._strides[stream] == 1)}>")
            members.append(f"{{arrays.operand_{stream} + at[{stream}], job.stride[{stream}]}}")
        return f"{name}<{', '.join(types)}>", f"{{{', '.join(members)}}}"
