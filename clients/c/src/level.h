/* A packed level, read in place. See docs/reference/level-format.md. */
#ifndef ECS_LEVEL_H
#define ECS_LEVEL_H

#include "ecs_wire.h"

enum { ECS_LEVEL_PREFIX_BYTES = 24, ECS_SEGMENT_BYTES = 20, ECS_SOLID_BYTES = 12 };
enum { ECS_MAX_LEVEL_BYTES = 1 << 27 };

/* A figure that prediction starts from is within 2^31, so that it cannot overflow. */
static inline double ecs_checked_figure(ecs_reader *in, double figure) {
    if (!ecs_is_finite(figure) || figure > 2147483648.0 || figure < -2147483648.0)
        in->failed = true;
    return figure;
}

static inline double ecs_read_figure(ecs_reader *in) {
    return ecs_checked_figure(in, ecs_read_f64(in));
}

typedef struct ecs_mesh {
    uint32_t vertex_count, triangle_count, grid_width, grid_height, item_count;
    double grid_x, grid_y, grid_cell;
    const uint8_t *vertices, *corners, *cells, *items;
} ecs_mesh;

/* Doors are numbered from 1, and 0 marks a fixed part. */
typedef struct ecs_level_doors {
    uint32_t count;
    const uint8_t *of_segments, *of_solids, *of_triangles, *starts_open;
    const char *names; /* each ends with a zero */
    const bool *open;  /* by number; whoever unpacks a level with doors must set it */
} ecs_level_doors;

typedef struct ecs_level {
    ecs_bytes packed;
    uint32_t segment_count, solid_count, grid_width, grid_height, item_count, columns, rows;
    double grid_x, grid_y, grid_cell, ground_x, ground_y, ground_spacing, ground_z, ground_z_step;
    const uint8_t *segments, *solids, *cells, *items, *heights;
    ecs_mesh mesh; /* with no triangles, unless it is a mesh level */
    ecs_level_doors doors;
} ecs_level;

typedef struct ecs_segment {
    double ax, ay, bx, by, top;
} ecs_segment;

typedef struct ecs_solid {
    uint32_t first, count;
    double top;
} ecs_solid;

void ecs_level_plane(ecs_level *level);
/* False, leaving `level` alone, unless every index is in range: the probes do not check. */
bool ecs_level_unpack(ecs_level *level, const uint8_t *packed, size_t size);
void ecs_sha256(const uint8_t *data, size_t size, uint8_t digest[32]);

static inline uint16_t ecs_u16_at(const uint8_t *array, size_t index) {
    return (uint16_t)(array[2 * index] | array[2 * index + 1] << 8);
}

/* Whether a segment, solid or triangle belongs to a door that is open. */
static inline bool ecs_is_open_part(const ecs_level *level, const uint8_t *doors, size_t part) {
    return level->doors.count && level->doors.open[ecs_u16_at(doors, part)];
}

static inline uint32_t ecs_u32_at(const uint8_t *array, size_t index) {
    const uint8_t *at = array + 4 * index;
    return (uint32_t)at[0] | (uint32_t)at[1] << 8 | (uint32_t)at[2] << 16 | (uint32_t)at[3] << 24;
}

static inline double ecs_f32_at(const uint8_t *array, size_t index) {
    uint32_t bits = ecs_u32_at(array, index);
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline ecs_segment ecs_segment_at(const ecs_level *level, size_t index) {
    const uint8_t *at = level->segments + ECS_SEGMENT_BYTES * index;
    ecs_segment segment = {ecs_f32_at(at, 0), ecs_f32_at(at, 1), ecs_f32_at(at, 2),
                           ecs_f32_at(at, 3), ecs_f32_at(at, 4)};
    return segment;
}

static inline ecs_solid ecs_solid_at(const ecs_level *level, size_t index) {
    const uint8_t *at = level->solids + ECS_SOLID_BYTES * index;
    ecs_solid solid = {ecs_u32_at(at, 0), ecs_u32_at(at, 1), ecs_f32_at(at, 2)};
    return solid;
}

#endif
