"""Working memory for kernels, which cannot allocate."""

from typing import Any

import numpy as np
from numba.core import cgutils, types
from numba.extending import lower_builtin, type_callable

from ecs.arrays import Array

STACK_ITEMS = 160


def stack_array(dtype: type[np.generic]) -> Array:
    """STACK_ITEMS uninitialised items. In a kernel, they last until the caller returns."""
    return np.empty(STACK_ITEMS, dtype)


def _type(context: Any) -> Any:
    return lambda dtype: types.Array(dtype.dtype, 1, "C")


def _generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    kind = signature.return_type
    item = context.get_data_type(kind.dtype)
    size = context.get_constant(types.intp, context.get_abi_sizeof(item))
    array = context.make_array(kind)(context, builder)
    data, shape = cgutils.alloca_once(builder, item, STACK_ITEMS), [cgutils.intp_t(STACK_ITEMS)]
    context.populate_array(
        array, data=data, shape=shape, strides=[size], itemsize=size, meminfo=None
    )
    return array._getvalue()


type_callable(stack_array)(_type)
lower_builtin(stack_array, types.NumberClass)(_generate)
