"""Blocks of 16 words as a type of Numba's, with `&`, `|`, `~` and `+`. LLVM fits them to any processor.

LLVM vectorises a plain loop over words only with alias checks and remainder loops, which are slow to compile
and which it leaves out of code that is optimised for size.
"""

import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from spadework.utils.kernels import intrinsic

BLOCK = np.uint64(16)

_WORD, _INDEX = ir.IntType(64), ir.IntType(32)
_VECTOR = ir.VectorType(_WORD, int(BLOCK))


class Block(types.Type):
    pass


@register_model(Block)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


_BLOCK = Block("Block")


def _operator(operation: Any, instruction: str) -> None:
    type_callable(operation)(lambda _: lambda a, b: _BLOCK if a == b == _BLOCK else None)
    lower_builtin(operation, Block, Block)(lambda _, builder, __, both: getattr(builder, instruction)(*both))


_operator(operator.and_, "and_")
_operator(operator.or_, "or_")
_operator(operator.add, "add")
type_callable(operator.invert)(lambda _: lambda a: _BLOCK if a == _BLOCK else None)
lower_builtin(operator.invert, Block)(lambda _, builder, __, one: builder.not_(*one))


def _at(context: Any, builder: Any, kind: Any, array: Any, *place: Any) -> Any:
    view = context.make_array(kind)(context, builder, array)
    return builder.bitcast(
        cgutils.get_item_pointer(context, builder, kind, view, place), _VECTOR.as_pointer()
    )


def _call(builder: Any, name: str, result: Any, *blocks: Any) -> Any:
    kind = ir.FunctionType(result, [_VECTOR] * len(blocks))
    return builder.call(
        cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{BLOCK}i64"), blocks
    )


@intrinsic
def zeros(_: Any) -> Any:
    return _BLOCK(), lambda *_: _VECTOR(None)


@intrinsic
def load(_: Any, words: Any, plane: Any, word: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.load(_at(context, builder, words, *values), align=8)

    return _BLOCK(words, types.int64, types.uint64), emit


@intrinsic
def load_shifted(_: Any, words: Any, plane: Any, word: Any, offset: Any) -> Any:
    """The block that starts `offset` bits after this word, or before it."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        array, row, start, bits = values
        start = builder.add(start, builder.ashr(bits, _WORD(6)))
        places = (_at(context, builder, words, array, row, builder.add(start, _WORD(n))) for n in (1, 0))
        first = builder.insert_element(_VECTOR(None), bits, _INDEX(0))
        shifts = builder.shuffle_vector(first, first, ir.VectorType(_INDEX, int(BLOCK))(None))
        return _call(builder, "fshr", _VECTOR, *(builder.load(place, align=8) for place in places), shifts)

    return _BLOCK(words, types.int64, types.uint64, types.int64), emit


@intrinsic
def store(_: Any, words: Any, plane: Any, word: Any, block: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        builder.store(values[3], _at(context, builder, words, *values[:3]), align=8)

    return types.void(words, types.int64, types.uint64, _BLOCK), emit


@intrinsic
def popcounts(_: Any, block: Any) -> Any:
    """The bits that are set in each word."""
    return _BLOCK(_BLOCK), lambda _, builder, __, values: _call(builder, "ctpop", _VECTOR, *values)


@intrinsic
def total(_: Any, block: Any) -> Any:
    return types.int64(_BLOCK), lambda _, builder, __, values: _call(
        builder, "vector.reduce.add", _WORD, *values
    )
