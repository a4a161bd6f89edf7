"""How the search is compiled. Nearly all of the first plan's time goes there."""

from typing import Any

from numba import types
from numba.core import ir
from numba.core.compiler import CompilerBase, DefaultPassBuilder
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.core.untyped_passes import IRProcessing

from spadework.utils.kernels import intrinsic, jit


@intrinsic
def _optimise_for_size(_: Any) -> Any:
    return types.void(), lambda _, builder, *__: builder.function.attributes.add("optsize")


@register_pass(mutates_CFG=False, analysis_only=False)
class _CallOptimiseForSize(FunctionPass):
    _name = "spadework_optimise_for_size"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        block, at = state.func_ir.blocks[0], state.func_ir.loc
        function, result = (block.scope.make_temp(at) for _ in range(2))
        block.insert_before_terminator(ir.Assign(ir.Global("hint", _optimise_for_size, at), function, at))
        block.insert_before_terminator(ir.Assign(ir.Expr.call(function, (), (), at), result, at))
        return True


class _ForSize(CompilerBase):
    """Keeps LLVM from unrolling loops, which takes it longer than all else and makes no search quicker."""

    def define_pipelines(self) -> list[Any]:
        passes = DefaultPassBuilder.define_nopython_pipeline(self.state)
        passes.add_pass_after(_CallOptimiseForSize, IRProcessing)
        passes.finalize()
        return [passes]


# The search allocates nothing. Without the private `_nrt=False`, Numba counts references to every array
# passed, and a search takes 1.7 times as long.
_OPTIONS: Any = {"_nrt": False, "no_cfunc_wrapper": True, "error_model": "numpy", "pipeline_class": _ForSize}

entry_point = jit(cache=True, nogil=True, **_OPTIONS)
kernel = jit(no_cpython_wrapper=True, **_OPTIONS)
# Numba optimises a function anew inside each of its callers, so a large one that has one caller is inlined.
inlined = jit(inline="always")
