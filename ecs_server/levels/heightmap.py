"""Imports a heightmap as Unreal's landscape exports it."""

import io
import math
from pathlib import Path

import numpy as np

from ecs.entities import Array
from ecs.settings import LevelSettings
from ecs_server.levels.files import Files
from ecs_server.levels.plan import Ground, LevelError

MAX_SIDE = 8129  # Unreal's largest recommended landscape
MAX_HEIGHTMAP_BYTES = 128 << 20
MIDDLE_SAMPLE = 32_768
SAMPLES_PER_UU = 128  # at a Z scale of 1
PNG_SIGNATURE = b"\x89PNG"


def import_heightmap(path: Path, settings: LevelSettings, files: Files) -> Ground:
    """Read a 16-bit PNG or .r16 file, scaled as the settings say. Raises LevelError."""
    data = files.read(path, MAX_HEIGHTMAP_BYTES)
    if data.startswith(PNG_SIGNATURE):
        heights = _from_png(data)
    elif path.suffix.lower() in (".r16", ".raw"):
        heights = _from_raw(data)
    else:
        raise LevelError("is neither a PNG nor a .r16 file")
    step = settings.heightmap_z_scale / SAMPLES_PER_UU
    lowest = settings.heightmap_z_location - MIDDLE_SAMPLE * step
    return Ground(heights, settings.heightmap_xy_scale, lowest, step)


def _from_png(data: bytes) -> Array:
    from PIL.PngImagePlugin import PngImageFile  # here, since it takes several MB

    try:
        image = PngImageFile(io.BytesIO(data))
        _check_size(*image.size)
        if image.mode != "I;16":
            raise LevelError(f"should be 16-bit greyscale with no alpha, not mode {image.mode}")
        PngImageFile(io.BytesIO(data)).verify()  # decoding alone skips the checksums
        return np.asarray(image, np.uint16)
    except (OSError, SyntaxError, ValueError, IndexError) as error:
        raise LevelError(f"is a broken PNG: {error}") from None


def _from_raw(data: bytes) -> Array:
    side = math.isqrt(len(data) // 2)
    if 2 * side * side != len(data):
        raise LevelError(
            f"{len(data):,} bytes are not a square of 16-bit samples; use a PNG for other shapes"
        )
    _check_size(side, side)
    return np.frombuffer(data, "<u2").reshape(side, side)


def _check_size(columns: int, rows: int) -> None:
    if min(columns, rows) < 2 or max(columns, rows) > MAX_SIDE:
        raise LevelError(f"is {columns} by {rows} samples; each side must be 2 to {MAX_SIDE}")
