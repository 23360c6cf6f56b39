/* systems/physics/triangles.py, operation for operation: an upright capsule and one triangle. */
#include "mesh.h"

static ecs_point cross(ecs_point a, ecs_point b) {
    return ecs_point_of(a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x);
}

static double within(double value, double low, double high) {
    return ecs_min(ecs_max(value, low), high);
}

ecs_point ecs_normal_of(const ecs_triangle *triangle) {
    ecs_point up = cross(ecs_minus(triangle->b, triangle->a), ecs_minus(triangle->c, triangle->a));
    double length = sqrt(ecs_dot(up, up)), scale = length > 1e-12 ? 1 / length : 0;
    return ecs_point_of(up.x * scale, up.y * scale, up.z * scale);
}

bool ecs_is_over(const ecs_triangle *triangle, ecs_point normal, double z) {
    ecs_point a = triangle->a, b = triangle->b, c = triangle->c;
    a.z -= z;
    b.z -= z;
    c.z -= z;
    double least = ecs_min(ecs_dot(cross(a, b), normal), ecs_dot(cross(b, c), normal));
    return ecs_min(least, ecs_dot(cross(c, a), normal)) > 0;
}

ecs_resting ecs_rest_on_edge(ecs_point a, ecs_point b, double radius, double reach) {
    ecs_resting rest = {-HUGE_VAL, 0};
    ecs_point edge = ecs_minus(b, a);
    double run = edge.x * edge.x + edge.y * edge.y, aside = a.x * edge.y - a.y * edge.x;
    if (aside * aside >= reach * reach * run) return rest;
    double room = radius * radius * run - aside * aside;
    double uphill = edge.z * sqrt(room / (run + edge.z * edge.z));
    ecs_point at = ecs_along(a, edge, within((uphill - (a.x * edge.x + a.y * edge.y)) / run, 0, 1));
    double squared = at.x * at.x + at.y * at.y;
    if (squared >= reach * reach) return rest;
    rest.feet = at.z - (radius - sqrt(radius * radius - squared));
    rest.contact = at.z;
    return rest;
}

ecs_point ecs_away_from_edge(ecs_point a, ecs_point b, double low, double high) {
    ecs_point edge = ecs_minus(b, a);
    double run = edge.x * edge.x + edge.y * edge.y, toward = -(a.x * edge.x + a.y * edge.y);
    double share = run > 0 ? within(toward / run, 0, 1) : 0;
    double nearest = within(a.z + edge.z * share, low, high), length = run + edge.z * edge.z;
    share = length > 0 ? within((toward + (nearest - a.z) * edge.z) / length, 0, 1) : 0;
    ecs_point at = ecs_along(a, edge, share);
    return ecs_point_of(-at.x, -at.y, within(at.z, low, high) - at.z);
}
