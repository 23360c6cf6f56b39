/* systems/physics/mesh_probes.py, operation for operation: a capsule's floor and overlaps. */
#include "mesh.h"

/* Walks over the triangles that are there and whose boxes are within `reach` of an axis. */
typedef struct nearby {
    const ecs_level *level;
    double x, y, reach;
    uint32_t left, right, row, last_row, item, end;
    ecs_triangle triangle; /* the current one, */
    double low, high;      /* and its span of z */
} nearby;

static uint32_t mesh_cell(const ecs_mesh *mesh, double offset, uint32_t count) {
    return (uint32_t)ecs_clamp(offset * (1 / mesh->grid_cell), 0, count - 1.0);
}

static nearby triangles_near(const ecs_level *level, double x, double y, double radius,
                             double reach) {
    const ecs_mesh *mesh = &level->mesh;
    nearby found;
    found.level = level;
    found.x = x;
    found.y = y;
    found.reach = reach;
    found.left = mesh_cell(mesh, x - mesh->grid_x - radius, mesh->grid_width);
    found.right = mesh_cell(mesh, x - mesh->grid_x + radius, mesh->grid_width);
    found.row = mesh_cell(mesh, y - mesh->grid_y - radius, mesh->grid_height);
    found.last_row = mesh_cell(mesh, y - mesh->grid_y + radius, mesh->grid_height);
    found.item = found.end = 0;
    return found;
}

static ecs_point corner_of(const nearby *found, size_t corner) {
    const ecs_mesh *mesh = &found->level->mesh;
    const uint8_t *at = mesh->vertices + (size_t)12 * ecs_u32_at(mesh->corners, corner);
    return ecs_point_of(ecs_f32_at(at, 0) - found->x, ecs_f32_at(at, 1) - found->y,
                        ecs_f32_at(at, 2));
}

static double least_of(double a, double b, double c) { return ecs_min(ecs_min(a, b), c); }
static double most_of(double a, double b, double c) { return ecs_max(ecs_max(a, b), c); }

static bool next_triangle(nearby *found) {
    const ecs_level *level = found->level;
    const ecs_mesh *mesh = &level->mesh;
    for (;;) {
        while (found->item >= found->end) {
            if (found->row > found->last_row) return false;
            size_t cell = (size_t)found->row++ * mesh->grid_width;
            found->item = ecs_u32_at(mesh->cells, cell + found->left);
            found->end = ecs_u32_at(mesh->cells, cell + found->right + 1);
        }
        size_t number = ecs_u32_at(mesh->items, found->item++);
        ecs_point a = corner_of(found, 3 * number), b = corner_of(found, 3 * number + 1);
        ecs_point c = corner_of(found, 3 * number + 2);
        double beside_x = ecs_max(least_of(a.x, b.x, c.x), -most_of(a.x, b.x, c.x));
        double beside_y = ecs_max(least_of(a.y, b.y, c.y), -most_of(a.y, b.y, c.y));
        if (ecs_max(beside_x, beside_y) > found->reach) continue;
        if (ecs_is_open_part(level, level->doors.of_triangles, number)) continue;
        ecs_triangle triangle = {a, b, c};
        found->triangle = triangle;
        found->low = least_of(a.z, b.z, c.z);
        found->high = most_of(a.z, b.z, c.z);
        return true;
    }
}

/* It may give up under `lowest`. */
static ecs_resting rest_on(const ecs_triangle *triangle, ecs_point normal, double radius,
                           double lowest) {
    ecs_resting best = {-HUGE_VAL, 0};
    ecs_point a = triangle->a, corners[4] = {a, triangle->b, triangle->c, a};
    double up = fabs(normal.z);
    if (up > 1e-6) {
        double feet = a.z + (normal.x * a.x + normal.y * a.y) / normal.z + (radius / up - radius);
        ecs_resting on_face = {feet, feet + (radius - radius * up)};
        if (feet < lowest) return best;
        if (up > 0.125 && ecs_is_over(triangle, normal, feet + radius)) return on_face;
    }
    for (int i = 0; i < 3; i++) {
        ecs_resting on_edge =
            ecs_rest_on_edge(corners[i], corners[i + 1], radius, radius - ECS_TOLERANCE);
        if (on_edge.feet > best.feet) best = on_edge;
    }
    return best;
}

/* False if the triangle neither counts as a floor nor lies under one, so that it may overlap. */
static bool lower_onto(const nearby *found, ecs_floor_search accepted, double radius,
                       double least_walkable, ecs_floor *under) {
    if (found->high < accepted.lowest || found->high <= under->walkable_z) return true;
    if (found->low > ecs_max(accepted.highest, accepted.step_top) + radius) return false;
    ecs_point normal = ecs_normal_of(&found->triangle);
    bool walkable = fabs(normal.z) >= least_walkable;
    if (!walkable && found->high > accepted.step_top) return false;
    ecs_resting rest =
        rest_on(&found->triangle, normal, radius, ecs_max(under->walkable_z, accepted.lowest));
    if (rest.feet < accepted.lowest || rest.feet <= under->walkable_z) return true;
    bool gentle = rest.feet <= accepted.highest &&
                  rest.contact - rest.feet <= radius * (1 - accepted.least_up);
    if (!(gentle || rest.contact <= accepted.step_top)) return false;
    under->z = ecs_max(under->z, rest.feet);
    if (walkable) {
        under->walkable_z = rest.feet;
        under->contact_z = rest.contact;
    }
    return true;
}

ecs_floor ecs_find_floor(const ecs_level *level, const ecs_settings *body, double x, double y,
                         ecs_floor_search accepted) {
    double radius = body->capsule_radius + ECS_SKIN, least_walkable = ecs_walkable_up(body);
    ecs_floor under = {-HUGE_VAL, -HUGE_VAL, -HUGE_VAL, HUGE_VAL};
    ecs_ground ground = ecs_ground_at(level, x, y);
    if (ground.z >= accepted.lowest) {
        bool gentle = ecs_rise_squared(ground) <= body->walkable_slope * body->walkable_slope;
        if (gentle && ground.z <= ecs_max(accepted.highest, accepted.step_top))
            under.z = under.walkable_z = under.contact_z = ground.z;
        else
            under.clear_below = -HUGE_VAL;
    }
    nearby found = triangles_near(level, x, y, radius, radius - ECS_TOLERANCE);
    while (next_triangle(&found))
        if (!lower_onto(&found, accepted, radius, least_walkable, &under))
            under.clear_below = ecs_min(under.clear_below, found.low);
    return under;
}

bool ecs_find_overlap(const ecs_level *level, const ecs_settings *body, ecs_point feet,
                      double tolerance, ecs_point *away) {
    double radius = body->capsule_radius + ECS_SKIN, reach = radius - tolerance;
    double top = feet.z + ecs_height_of(body), least = reach * reach;
    double low = feet.z + radius, high = top - radius; /* the ends of the axis */
    ecs_ground ground = ecs_ground_at(level, feet.x, feet.y);
    if (ground.z > feet.z) {
        double up = 1 / ecs_slope_length(ground);
        double distance = ecs_max(radius - (ground.z - feet.z) * up, ECS_TOLERANCE);
        if (distance < reach) {
            double rise = up * distance;
            least = distance * distance;
            *away = ecs_point_of(-ground.rise_x * rise, -ground.rise_y * rise, rise);
        }
    }

    nearby found = triangles_near(level, feet.x, feet.y, radius, reach);
    while (next_triangle(&found)) {
        if (found.high <= feet.z || found.low >= top) continue;
        ecs_point a = found.triangle.a, normal = ecs_normal_of(&found.triangle);
        double aside = normal.x * a.x + normal.y * a.y;
        double nearest = ecs_min(ecs_max(normal.z != 0 ? a.z + aside / normal.z : a.z, low), high);
        double distance = normal.z * (nearest - a.z) - aside;
        if (distance * distance >= least) continue;
        if (ecs_is_over(&found.triangle, normal, nearest)) {
            least = distance * distance;
            *away = ecs_point_of(normal.x * distance, normal.y * distance, normal.z * distance);
            continue;
        }
        ecs_point corners[4] = {a, found.triangle.b, found.triangle.c, a};
        for (int i = 0; i < 3; i++) {
            ecs_point from_edge = ecs_away_from_edge(corners[i], corners[i + 1], low, high);
            if (!(ecs_dot(from_edge, from_edge) < least)) continue;
            least = ecs_dot(from_edge, from_edge);
            *away = from_edge;
        }
    }
    return least < reach * reach;
}
