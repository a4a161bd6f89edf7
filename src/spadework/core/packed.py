"""Many numbers in one array. Moving an array to or from a device costs more than a small computation."""

from dataclasses import dataclass, field
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from spadework.core.task import Tree


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Packed:
    """A tree of 32-bit scalars, as [leaf, ...] bits."""

    bits: Any
    structure: Any = field(metadata={"static": True})
    dtypes: tuple[Any, ...] = field(metadata={"static": True})

    @classmethod
    def of(cls, tree: Tree) -> "Packed":
        leaves, structure = jax.tree.flatten(tree)
        xp: Any = jnp if any(isinstance(leaf, jax.Array) for leaf in leaves) else np
        bits = xp.array([xp.asarray(leaf).view(np.uint32) for leaf in leaves])
        return cls(bits, structure, tuple(leaf.dtype for leaf in leaves))

    def unpack(self) -> Tree:
        return self.structure.unflatten(self.bits[i].view(dtype) for i, dtype in enumerate(self.dtypes))
