/* Unpacks and validates a level, as ecs/level does. */
#include "level.h"

#include <math.h>

enum { LEVEL_VERSION = 1, MESH_VERSION = 2 };

void ecs_level_plane(ecs_level *level) {
    static const uint8_t one_empty_cell[12] = {0};
    memset(level, 0, sizeof *level);
    level->grid_width = level->grid_height = 1;
    level->grid_cell = level->ground_spacing = 1;
    level->cells = one_empty_cell;
}

/* Every figure is, so that walking on the level stays finite. */
static bool is_modest(double figure) {
    return ecs_is_finite(figure) && figure >= -1e9 && figure <= 1e9;
}

static bool is_top(double z) { return is_modest(z) || z == HUGE_VAL; }

static double read_place(ecs_reader *in) {
    double figure = ecs_read_f64(in);
    if (!is_modest(figure)) in->failed = true;
    return figure;
}

static bool shapes_are_sound(const ecs_level *level) {
    for (size_t i = 0; i < level->segment_count; i++) {
        ecs_segment wall = ecs_segment_at(level, i);
        if (!is_modest(wall.ax) || !is_modest(wall.ay)) return false;
        if (!is_modest(wall.bx) || !is_modest(wall.by) || !is_top(wall.top)) return false;
    }
    for (size_t i = 0; i < level->solid_count; i++) {
        ecs_solid solid = ecs_solid_at(level, i);
        if ((uint64_t)solid.first + solid.count > level->segment_count) return false;
        if (!is_top(solid.top)) return false;
    }
    return true;
}

static bool grid_is_sound(const ecs_level *level) {
    size_t lists = (size_t)2 * level->grid_width * level->grid_height;
    for (size_t list = 0; list < lists; list++) {
        uint32_t first = ecs_u32_at(level->cells, list), end = ecs_u32_at(level->cells, list + 1);
        uint32_t limit = list % 2 ? level->solid_count : level->segment_count;
        if (end < first || end > level->item_count) return false;
        for (uint32_t item = first; item < end; item++)
            if (ecs_u32_at(level->items, item) >= limit) return false;
    }
    return ecs_u32_at(level->cells, 0) == 0 && ecs_u32_at(level->cells, lists) == level->item_count;
}

static bool are_below(const uint8_t *numbers, size_t count, uint32_t limit) {
    for (size_t i = 0; i < count; i++)
        if (ecs_u32_at(numbers, i) >= limit) return false;
    return true;
}

static bool read_mesh(ecs_reader *in, ecs_mesh *mesh) {
    mesh->vertex_count = ecs_read_u32(in);
    mesh->triangle_count = ecs_read_u32(in);
    mesh->grid_width = ecs_read_u32(in);
    mesh->grid_height = ecs_read_u32(in);
    mesh->item_count = ecs_read_u32(in);
    mesh->grid_x = read_place(in);
    mesh->grid_y = read_place(in);
    mesh->grid_cell = read_place(in);
    uint64_t cells = (uint64_t)mesh->grid_width * mesh->grid_height;
    if (!mesh->triangle_count || !cells || cells > in->left || mesh->grid_cell < 1) return false;
    mesh->vertices = ecs_take(in, (uint64_t)mesh->vertex_count * 12).data;
    mesh->corners = ecs_take(in, (uint64_t)mesh->triangle_count * 12).data;
    mesh->cells = ecs_take(in, (cells + 1) * 4).data;
    mesh->items = ecs_take(in, (uint64_t)mesh->item_count * 4).data;
    if (in->failed) return false;

    for (size_t i = 0; i < (size_t)3 * mesh->vertex_count; i++)
        if (!is_modest(ecs_f32_at(mesh->vertices, i))) return false;
    for (size_t cell = 0; cell < cells; cell++)
        if (ecs_u32_at(mesh->cells, cell) > ecs_u32_at(mesh->cells, cell + 1)) return false;
    return ecs_u32_at(mesh->cells, 0) == 0 &&
           ecs_u32_at(mesh->cells, (size_t)cells) == mesh->item_count &&
           are_below(mesh->corners, (size_t)3 * mesh->triangle_count, mesh->vertex_count) &&
           are_below(mesh->items, mesh->item_count, mesh->triangle_count);
}

static const uint8_t *read_doors_of(ecs_reader *in, size_t parts, uint32_t doors) {
    const uint8_t *numbers = ecs_take(in, (uint64_t)parts * 2).data;
    for (size_t part = 0; part < parts && !in->failed; part++)
        in->failed = ecs_u16_at(numbers, part) > doors;
    return numbers;
}

static bool read_doors(ecs_reader *in, ecs_level *level) {
    ecs_level_doors *doors = &level->doors;
    doors->of_segments = read_doors_of(in, level->segment_count, doors->count);
    doors->of_solids = read_doors_of(in, level->solid_count, doors->count);
    doors->of_triangles = read_doors_of(in, level->mesh.triangle_count, doors->count);
    doors->starts_open = ecs_take(in, doors->count).data;
    ecs_bytes text = ecs_take(in, ecs_read_u32(in));
    if (in->failed || doors->count > ECS_MAX_DOORS) return false;
    ecs_text names = {doors->names = (const char *)text.data, text.size};
    size_t ends = 0;
    for (size_t i = 0; i < names.size; i++) ends += !names.data[i];
    return ends == doors->count && !names.data[names.size - 1] && ecs_is_utf8(names);
}

bool ecs_level_unpack(ecs_level *level, const uint8_t *packed, size_t size) {
    ecs_reader in = ecs_reader_of(packed, size);
    ecs_bytes magic = ecs_take(&in, 4);
    uint32_t version = ecs_read_u32(&in);
    if (version != LEVEL_VERSION && version != MESH_VERSION) return false;
    if (memcmp(magic.data, "ECSL", 4) != 0) return false;
    ecs_take(&in, ECS_HASH_BYTES);

    ecs_level read;
    memset(&read, 0, sizeof read);
    read.packed.data = packed;
    read.packed.size = size;
    read.segment_count = ecs_read_u32(&in);
    read.solid_count = ecs_read_u32(&in);
    read.grid_width = ecs_read_u32(&in);
    read.grid_height = ecs_read_u32(&in);
    read.item_count = ecs_read_u32(&in);
    read.columns = ecs_read_u32(&in);
    read.rows = ecs_read_u32(&in);
    read.doors.count = ecs_read_u32(&in);
    read.grid_x = read_place(&in);
    read.grid_y = read_place(&in);
    read.grid_cell = read_place(&in);
    read.ground_x = read_place(&in);
    read.ground_y = read_place(&in);
    read.ground_spacing = read_place(&in);
    read.ground_z = read_place(&in);
    read.ground_z_step = read_place(&in);

    uint64_t cells = (uint64_t)read.grid_width * read.grid_height;
    uint64_t samples = (uint64_t)read.columns * read.rows;
    if (size > ECS_MAX_LEVEL_BYTES || cells > size || samples > size) return false;
    read.segments = ecs_take(&in, (uint64_t)read.segment_count * ECS_SEGMENT_BYTES).data;
    read.solids = ecs_take(&in, (uint64_t)read.solid_count * ECS_SOLID_BYTES).data;
    read.cells = ecs_take(&in, (2 * cells + 1) * 4).data;
    read.items = ecs_take(&in, (uint64_t)read.item_count * 4).data;
    read.heights = ecs_take(&in, samples * 2).data;

    bool flat = !read.columns && !read.rows;
    if (in.failed || !cells || read.grid_cell < 1 || read.ground_spacing < 1) return false;
    if (!flat && (read.columns < 2 || read.rows < 2)) return false;
    if (!shapes_are_sound(&read) || !grid_is_sound(&read)) return false;
    if (version == MESH_VERSION &&
        (read.segment_count || read.solid_count || !read_mesh(&in, &read.mesh)))
        return false;
    if (read.doors.count && !read_doors(&in, &read)) return false;
    *level = read;
    return true;
}
