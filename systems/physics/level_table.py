"""Lets a kernel pick any level out of a `LevelTable`, so that no Python runs per level."""

from typing import Any

import numpy as np
from numba.core import cgutils, types
from numba.extending import intrinsic

from ecs.entities import Array
from ecs.kernels import helper
from ecs.level.doors import Doors
from ecs.level.geometry import Geometry
from ecs.level.mesh import Mesh


@helper
def geometry_at(table: Array, number: int) -> Geometry:
    """Level `number` of `LevelTable.entries`, with no array copied. Only kernels can call this."""
    entry = table[number]
    mesh, doors = entry["mesh"], entry["doors"]
    return Geometry(
        _view(entry["segments"]["address"], _shape(entry["segments"]), np.float64),
        _view(entry["solid_spans"]["address"], _shape(entry["solid_spans"]), np.int64),
        _view(entry["solid_tops"]["address"], _length(entry["solid_tops"]), np.float64),
        entry["grid_x"],
        entry["grid_y"],
        entry["grid_cell"],
        entry["grid_width"],
        entry["grid_height"],
        _view(entry["cells"]["address"], _length(entry["cells"]), np.int32),
        _view(entry["items"]["address"], _length(entry["items"]), np.int32),
        entry["ground_x"],
        entry["ground_y"],
        entry["ground_spacing"],
        entry["ground_z"],
        entry["ground_z_step"],
        _view(entry["heights"]["address"], _shape(entry["heights"]), np.uint16),
        Mesh(
            _view(mesh["triangles"]["address"], _shape(mesh["triangles"]), np.float32),
            mesh["grid_x"],
            mesh["grid_y"],
            mesh["grid_cell"],
            mesh["grid_width"],
            mesh["grid_height"],
            _view(mesh["cells"]["address"], _length(mesh["cells"]), np.uint32),
            _view(mesh["items"]["address"], _length(mesh["items"]), np.uint32),
            _view(mesh["boxes"]["address"], _length(mesh["boxes"]), np.int64),
            mesh["lowest"],
            mesh["steps_a_unit"],
        ),
        Doors(
            _view(doors["open"]["address"], _length(doors["open"]), np.bool_),
            _view(doors["of_segments"]["address"], _length(doors["of_segments"]), np.uint16),
            _view(doors["of_solids"]["address"], _length(doors["of_solids"]), np.uint16),
            _view(doors["of_triangles"]["address"], _length(doors["of_triangles"]), np.uint16),
            _view(doors["text"]["address"], _length(doors["text"]), np.uint8),
        ),
    )


@helper
def _shape(buffer: Any) -> tuple[int, int]:
    return buffer["rows"], buffer["columns"]


@helper
def _length(buffer: Any) -> tuple[int]:
    return (buffer["rows"],)


def _view_typed(typing_context: Any, address: Any, shape: Any, dtype: Any) -> Any:
    """As `numba.carray`, which needs the reference counting that kernels do without."""
    kind = types.Array(dtype.dtype, len(shape), "C")

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(kind)(context, builder)
        sizes = cgutils.unpack_tuple(builder, arguments[1])
        item_bytes = context.get_abi_sizeof(context.get_data_type(kind.dtype))
        item = context.get_constant(types.intp, item_bytes)
        strides = [*(builder.mul(size, item) for size in sizes[1:]), item]  # one or two axes
        data = builder.inttoptr(arguments[0], array.data.type)
        context.populate_array(
            array, data=data, shape=sizes, strides=strides, itemsize=item, meminfo=None
        )
        fields = [array[index] for index in range(len(array))]
        return cgutils.make_anonymous_struct(builder, fields, context.get_value_type(kind))

    return kind(address, shape, dtype), generate


_view = intrinsic(_view_typed)
