/* systems/physics/probes.py, operation for operation: the ground, the floor and the walls nearby. */
#include "exact.h"

#include "movement.h"

static const double APPROACH = -1e-7;
static const double NEVER = 2; /* as a share of a move */

static double sample_at(const ecs_level *level, size_t row, size_t column) {
    return ecs_u16_at(level->heights, row * level->columns + column);
}

ecs_ground ecs_ground_at(const ecs_level *level, double x, double y) {
    ecs_ground ground = {level->ground_z, 0, 0};
    if (!level->rows) return ground;
    double free_u = (x - level->ground_x) / level->ground_spacing;
    double free_v = (y - level->ground_y) / level->ground_spacing;
    double u = ecs_clamp(free_u, 0, level->columns - 1.0);
    double v = ecs_clamp(free_v, 0, level->rows - 1.0);
    uint32_t i = (uint32_t)ecs_min(u, level->columns - 2.0);
    uint32_t j = (uint32_t)ecs_min(v, level->rows - 2.0);
    double a = sample_at(level, j, i), b = sample_at(level, j, i + 1);
    double c = sample_at(level, j + 1, i), d = sample_at(level, j + 1, i + 1);
    double near_z = a + (b - a) * (u - i), far_z = c + (d - c) * (u - i);
    double scale = level->ground_z_step / level->ground_spacing;
    if (u == free_u) ground.rise_x = ((b - a) + ((d - c) - (b - a)) * (v - j)) * scale;
    if (v == free_v) ground.rise_y = (far_z - near_z) * scale;
    ground.z = level->ground_z + (near_z + (far_z - near_z) * (v - j)) * level->ground_z_step;
    return ground;
}

typedef enum listing { SEGMENTS, SOLIDS } listing;

/* Walks over what the grid lists around a point. */
typedef struct search {
    const ecs_level *level;
    listing kind;
    uint32_t left, right, last_row, column, row, item, end;
} search;

static uint32_t cell_of(const ecs_level *level, double offset, uint32_t count) {
    return (uint32_t)ecs_clamp(offset / level->grid_cell, 0, count - 1.0);
}

static search around(const ecs_level *level, listing kind, double x, double y, double reach) {
    search found;
    x -= level->grid_x;
    y -= level->grid_y;
    found.level = level;
    found.kind = kind;
    found.column = found.left = cell_of(level, x - reach, level->grid_width);
    found.right = cell_of(level, x + reach, level->grid_width);
    found.row = cell_of(level, y - reach, level->grid_height);
    found.last_row = cell_of(level, y + reach, level->grid_height);
    found.item = found.end = 0;
    return found;
}

/* -1 at the end. */
static int32_t next_listed(search *found) {
    const ecs_level *level = found->level;
    while (found->item == found->end) {
        if (found->row > found->last_row) return -1;
        size_t cell = (size_t)found->row * level->grid_width + found->column;
        size_t list = 2 * cell + (size_t)found->kind;
        found->item = ecs_u32_at(level->cells, list);
        found->end = ecs_u32_at(level->cells, list + 1);
        if (found->column++ >= found->right) {
            found->column = found->left;
            found->row++;
        }
    }
    return (int32_t)ecs_u32_at(level->items, found->item++);
}

/* The same, without the parts of open doors. */
static int32_t next_item(search *found) {
    const ecs_level *level = found->level;
    const ecs_level_doors *all = &level->doors;
    const uint8_t *doors = found->kind == SOLIDS ? all->of_solids : all->of_segments;
    int32_t item;
    do item = next_listed(found);
    while (item >= 0 && ecs_is_open_part(level, doors, (size_t)item));
    return item;
}

static double top_of(const ecs_level *level, int32_t segment) {
    return ecs_segment_at(level, (size_t)segment).top;
}

ecs_vector ecs_away_from(const ecs_level *level, int32_t segment, double x, double y) {
    ecs_segment wall = ecs_segment_at(level, (size_t)segment);
    double ex = wall.bx - wall.ax, ey = wall.by - wall.ay, px = x - wall.ax, py = y - wall.ay;
    double length_squared = ex * ex + ey * ey;
    double along = length_squared > 0 ? ecs_clamp((px * ex + py * ey) / length_squared, 0, 1) : 0;
    return ecs_vector_of(px - ex * along, py - ey * along);
}

static double distance_squared(const ecs_level *level, int32_t segment, double x, double y) {
    ecs_vector away = ecs_away_from(level, segment, x, y);
    return away.x * away.x + away.y * away.y;
}

int32_t ecs_nearest_wall(const ecs_level *level, double x, double y, double above, double reach,
                         double *least) {
    search found = around(level, SEGMENTS, x, y, reach);
    int32_t nearest = -1, segment;
    *least = reach * reach;
    while ((segment = next_item(&found)) >= 0) {
        if (!(top_of(level, segment) > above)) continue;
        double squared = distance_squared(level, segment, x, y);
        if (squared < *least || (squared == *least && segment < nearest)) {
            nearest = segment;
            *least = squared;
        }
    }
    return nearest;
}

static double meet_point(double px, double py, ecs_vector move, double radius) {
    double a = move.x * move.x + move.y * move.y, b = px * move.x + py * move.y;
    double c = px * px + py * py - radius * radius;
    if (b >= 0 || b * b - a * c < 0) return NEVER;
    return ecs_max((-b - sqrt(b * b - a * c)) / a, 0);
}

/* The share of the move at which the circle touches; 1 or more if it does not. */
static double meet_segment(const ecs_level *level, int32_t segment, double x, double y,
                           ecs_vector move, double radius) {
    ecs_vector away = ecs_away_from(level, segment, x, y);
    double distance = sqrt(away.x * away.x + away.y * away.y);
    if (move.x * away.x + move.y * away.y >= APPROACH * distance) return NEVER;
    if (distance <= radius) return 0;
    if (distance - radius > fabs(move.x) + fabs(move.y)) return NEVER;

    ecs_segment wall = ecs_segment_at(level, (size_t)segment);
    double px = x - wall.ax, py = y - wall.ay, ex = wall.bx - wall.ax, ey = wall.by - wall.ay;
    double when =
        ecs_min(meet_point(px, py, move, radius), meet_point(px - ex, py - ey, move, radius));
    double length = sqrt(ex * ex + ey * ey);
    double side = px * ey - py * ex, closing = move.x * ey - move.y * ex; /* times the length */
    if (side * closing < 0 && fabs(side) >= radius * length) {
        double on_line = (fabs(side) - radius * length) / fabs(closing);
        double along = (px + move.x * on_line) * ex + (py + move.y * on_line) * ey;
        if (0 <= along && along <= ex * ex + ey * ey) when = ecs_min(when, on_line);
    }
    return when;
}

int32_t ecs_first_hit(const ecs_level *level, double x, double y, ecs_vector move, double radius,
                      double above, double *share) {
    search found = around(level, SEGMENTS, x, y, radius + ecs_max(fabs(move.x), fabs(move.y)));
    int32_t hit = -1, segment;
    *share = 1;
    while ((segment = next_item(&found)) >= 0) {
        if (!(top_of(level, segment) > above)) continue;
        double when = meet_segment(level, segment, x, y, move, radius);
        if (when < *share || (when == *share && segment < hit)) {
            hit = segment;
            *share = when;
        }
    }
    return hit;
}

/* By the even-odd rule. */
static bool is_inside(const ecs_level *level, ecs_solid solid, double x, double y) {
    bool inside = false;
    for (uint32_t segment = solid.first; segment < solid.first + solid.count; segment++) {
        ecs_segment edge = ecs_segment_at(level, segment);
        if ((edge.ay > y) != (edge.by > y) &&
            x < edge.ax + (edge.bx - edge.ax) * (y - edge.ay) / (edge.by - edge.ay))
            inside = !inside;
    }
    return inside;
}

double ecs_highest_top(const ecs_level *level, double x, double y, double radius, double up_to) {
    double highest = -HUGE_VAL;
    int32_t item;
    search found = around(level, SEGMENTS, x, y, radius);
    while ((item = next_item(&found)) >= 0) {
        double top = top_of(level, item);
        if (highest < top && top <= up_to && distance_squared(level, item, x, y) < radius * radius)
            highest = top;
    }
    found = around(level, SOLIDS, x, y, radius);
    while ((item = next_item(&found)) >= 0) {
        ecs_solid solid = ecs_solid_at(level, (size_t)item);
        if (highest < solid.top && solid.top <= up_to && is_inside(level, solid, x, y))
            highest = solid.top;
    }
    return highest;
}
