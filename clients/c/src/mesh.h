/* A capsule against the triangles of a mesh level. The Python files of the same names in
 * systems/physics explain each operation. */
#ifndef ECS_MESH_H
#define ECS_MESH_H

#include "exact.h"

#include "movement.h"

#define ECS_TOLERANCE 0.125 /* UU; how far the skin may be pressed in */

typedef struct ecs_point {
    double x, y, z;
} ecs_point;

static inline ecs_point ecs_point_of(double x, double y, double z) {
    ecs_point point = {x, y, z};
    return point;
}

static inline ecs_point ecs_minus(ecs_point a, ecs_point b) {
    return ecs_point_of(a.x - b.x, a.y - b.y, a.z - b.z);
}

static inline ecs_point ecs_along(ecs_point start, ecs_point way, double times) {
    return ecs_point_of(start.x + way.x * times, start.y + way.y * times, start.z + way.z * times);
}

static inline double ecs_dot(ecs_point a, ecs_point b) { return a.x * b.x + a.y * b.y + a.z * b.z; }

/* The capsule's height, which is at least its width. */
static inline double ecs_height_of(const ecs_settings *body) {
    return ecs_max(body->capsule_height, 2 * (body->capsule_radius + ECS_SKIN));
}

/* The least z of the normal of a floor that can be walked on. */
static inline double ecs_walkable_up(const ecs_settings *body) {
    return 1 / sqrt(1 + body->walkable_slope * body->walkable_slope);
}

/* triangles.c. Corners are measured from the capsule's axis, and z is the world's. */

typedef struct ecs_triangle {
    ecs_point a, b, c;
} ecs_triangle;

typedef struct ecs_resting {
    double feet, contact; /* the z of each; `feet` is minus infinity for no rest */
} ecs_resting;

ecs_point ecs_normal_of(const ecs_triangle *triangle);
bool ecs_is_over(const ecs_triangle *triangle, ecs_point normal, double z);
ecs_resting ecs_rest_on_edge(ecs_point a, ecs_point b, double radius, double reach);
ecs_point ecs_away_from_edge(ecs_point a, ecs_point b, double low, double high);

/* mesh_probes.c */

typedef struct ecs_floor_search {
    double lowest, highest, least_up, step_top;
} ecs_floor_search;

typedef struct ecs_floor {
    double z, walkable_z, contact_z, clear_below;
} ecs_floor;

ecs_floor ecs_find_floor(const ecs_level *level, const ecs_settings *body, double x, double y,
                         ecs_floor_search accepted);
/* If true, `away` is the shortest vector to the axis from whatever is deepest in the capsule. */
bool ecs_find_overlap(const ecs_level *level, const ecs_settings *body, ecs_point feet,
                      double tolerance, ecs_point *away);

#endif
