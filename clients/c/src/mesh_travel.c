/* systems/physics/mesh_travel.py, operation for operation: steps, slopes, walls and ceilings. */
#include "mesh.h"

enum { MAX_PUSHES = 8 };
static const double HOVER = 1;
static const double LANDING_UP = 0.25;
static const double TIGHT = 0.0078125;
static const double LEAST_OFFSET = 1e-3;
static const double OPPOSITE = -0.995;

/* The way out of an overlap. */
typedef struct way_out {
    ecs_point normal;
    double depth;
} way_out;

static ecs_point place_of(ecs_motion at) { return ecs_point_of(at.x, at.y, at.z); }
static ecs_point velocity_of(ecs_motion at) { return ecs_point_of(at.vx, at.vy, at.vz); }

static ecs_motion motion_of(ecs_point place, double vx, double vy, double vz) {
    ecs_motion at = {place.x, place.y, place.z, vx, vy, vz};
    return at;
}

static ecs_motion ahead_of(ecs_motion from, double dt) {
    from.x += from.vx * dt;
    from.y += from.vy * dt;
    return from;
}

static bool is_further(ecs_motion at, ecs_motion from, double limit) {
    return (at.x - from.x) * (at.x - from.x) + (at.y - from.y) * (at.y - from.y) > limit * limit;
}

static double most_rise(const ecs_settings *body) {
    return ecs_height_of(body) - body->capsule_radius;
}

static double slope_rise(const ecs_settings *body, double length) {
    return ecs_min(length * body->walkable_slope + ECS_SKIN, most_rise(body));
}

static way_out sideways(ecs_point away, double radius) {
    way_out out = {{0, 0, 0}, 0};
    double flat = sqrt(away.x * away.x + away.y * away.y);
    if (flat < LEAST_OFFSET) return out;
    out.normal = ecs_point_of(away.x / flat, away.y / flat, 0);
    out.depth = sqrt(radius * radius - away.z * away.z) - flat;
    return out;
}

/* Whether two surfaces would squeeze it onward, out of a gap too narrow for it. */
static bool is_past_gap(ecs_point normal, ecs_point previous, ecs_point heading) {
    return ecs_dot(normal, previous) < 0 &&
           ecs_dot(normal, heading) + ecs_dot(previous, heading) > 0;
}

/* Along any crease with the `previous` surface, which this one then becomes. False if no way. */
static bool push_out(ecs_motion *at, way_out out, ecs_point *previous) {
    double cosine = ecs_min(ecs_dot(out.normal, *previous), 0);
    if (!(out.depth > 0) || cosine < OPPOSITE) return false;
    ecs_point way = ecs_along(out.normal, *previous, -cosine);
    double gain = 1 - cosine * cosine, against = ecs_max(-ecs_dot(velocity_of(*at), out.normal), 0);
    ecs_point v = ecs_along(velocity_of(*at), way, against / gain);
    *at = motion_of(ecs_along(place_of(*at), way, out.depth / gain), v.x, v.y, v.z);
    *previous = out.normal;
    return true;
}

/* First move as it is heading. If there is no room for that, move only up or down. */
static ecs_motion fall_on_mesh(const ecs_level *level, const ecs_settings *body, ecs_motion from,
                               double dt) {
    double new_vz = ecs_max(from.vz + body->gravity_z * dt, -ECS_TERMINAL_SPEED);
    double to_z = from.z + (from.vz + new_vz) * 0.5 * dt, radius = body->capsule_radius + ECS_SKIN;
    double length = sqrt(from.vx * from.vx + from.vy * from.vy) * dt, up = ecs_walkable_up(body);
    double highest = ecs_max(from.z, to_z) + slope_rise(body, length);

    for (int attempt = 0; attempt < 2; attempt++) {
        ecs_motion at = ahead_of(from, dt);
        at.z = to_z;
        at.vz = new_vz;
        ecs_point target = place_of(at), previous = {0, 0, 0}, away = previous;
        for (int pushes = 0; pushes < MAX_PUSHES; pushes++) {
            at = ecs_within_world(body, at);
            ecs_floor_search accepted = {at.z, highest, LANDING_UP, -HUGE_VAL};
            ecs_floor under = ecs_find_floor(level, body, at.x, at.y, accepted);
            at.z = ecs_max(at.z, under.z);
            if (is_further(at, from, body->capsule_radius)) break;
            if (fabs(at.z - from.z) > most_rise(body)) break;
            if (!(at.z + ecs_height_of(body) > under.clear_below) ||
                !ecs_find_overlap(level, body, place_of(at), pushes ? TIGHT : ECS_TOLERANCE,
                                  &away)) {
                /* Steep slopes that together push it straight up hold it as a floor does. */
                ecs_point lift = ecs_minus(place_of(at), target);
                bool wedged = pushes > 1 && lift.z > up * sqrt(ecs_dot(lift, lift));
                if (new_vz <= 0 && (under.z > -HUGE_VAL || wedged))
                    at.vz = 0;
                else if (ecs_round32(at.vz) == 0)
                    at.vz = ECS_BARELY_FALLING;
                return at;
            }

            double distance = sqrt(ecs_dot(away, away));
            if (distance < LEAST_OFFSET) break;
            ecs_point normal = {away.x / distance, away.y / distance, away.z / distance};
            way_out out = {normal, radius - distance};
            double into = ecs_dot(velocity_of(at), normal);
            if (0 < normal.z && normal.z < up && at.vz - normal.z * into > ecs_max(at.vz, 0))
                out = sideways(away, radius); /* speed is no way up a steep slope */
            if (is_past_gap(out.normal, previous, ecs_point_of(from.vx, from.vy, new_vz))) break;
            if (!push_out(&at, out, &previous)) break;
        }
        from.vx = from.vy = 0;
    }
    return motion_of(place_of(from), 0, 0, new_vz <= 0 ? 0 : ECS_BARELY_FALLING);
}

/* With no floor it starts to fall, unless it is wedged between steep slopes. */
static ecs_motion leave_floor(const ecs_level *level, const ecs_settings *body, ecs_motion at) {
    ecs_motion dropped = motion_of(place_of(at), 0, 0, -ECS_TERMINAL_SPEED);
    ecs_motion lower = fall_on_mesh(level, body, dropped, HOVER / ECS_TERMINAL_SPEED);
    if (lower.vz == 0) return motion_of(place_of(lower), at.vx, at.vy, 0);
    return motion_of(place_of(at), at.vx, at.vy, ECS_BARELY_FALLING);
}

/* First follow the floor, steps included. If there is no room for that, stay at this height. */
static ecs_motion walk_among_obstacles(const ecs_level *level, const ecs_settings *body,
                                       ecs_motion from, double dt, double length,
                                       ecs_floor_search accepted) {
    /* A step is measured from what it stands on, which at a ledge's edge is above its feet. */
    ecs_floor_search beneath = {accepted.lowest, from.z + HOVER, 0, -HUGE_VAL};
    double base = ecs_find_floor(level, body, from.x, from.y, beneath).contact_z;
    double step_top = (base > -HUGE_VAL ? base : from.z) + body->max_step_height;
    accepted.step_top = ecs_min(step_top, from.z + most_rise(body));

    for (int attempt = 0; attempt < 2; attempt++) {
        double furthest = body->capsule_radius;
        if (attempt == 0) furthest = ecs_min(2 * length + HOVER, furthest);
        ecs_motion at = ahead_of(from, dt);
        ecs_point previous = {0, 0, 0}, away = previous;
        for (int pushes = 0; pushes < MAX_PUSHES; pushes++) {
            at = ecs_within_world(body, at);
            if (is_further(at, from, furthest)) break;
            ecs_floor under = ecs_find_floor(level, body, at.x, at.y, accepted);
            bool stands = attempt == 0 ? under.walkable_z > -HUGE_VAL &&
                                             under.z - under.walkable_z <= body->max_step_height
                                       : under.walkable_z >= from.z - HOVER;
            at.z = stands && attempt == 0 ? under.z : from.z;
            at.vz = 0;
            if (!ecs_find_overlap(level, body, place_of(at), ECS_TOLERANCE, &away)) {
                if (at.vx * from.vx + at.vy * from.vy <= 0) at.vx = at.vy = 0; /* a corner */
                return stands ? at : leave_floor(level, body, at);
            }
            way_out out = sideways(away, body->capsule_radius + ECS_SKIN);
            if (is_past_gap(out.normal, previous, ecs_point_of(from.vx, from.vy, 0))) break;
            /* It may have dropped through a gap; a fall would find that out. */
            if (ecs_dot(out.normal, previous) < 0 && at.z < from.z - length - HOVER) break;
            if (!push_out(&at, out, &previous)) break;
        }
    }
    return motion_of(place_of(from), 0, 0, 0);
}

static ecs_motion walk_on_mesh(const ecs_level *level, const ecs_settings *body, ecs_motion from,
                               double dt) {
    double length = sqrt(from.vx * from.vx + from.vy * from.vy) * dt;
    double rise = slope_rise(body, length);
    double lowest = from.z - ecs_max(rise, ecs_min(body->max_step_height, most_rise(body)));

    /* Most strides are over gentle ground, and touch nothing else. */
    ecs_motion at = ecs_within_world(body, ahead_of(from, dt));
    ecs_floor_search gentle = {lowest, from.z + rise, ecs_walkable_up(body), -HUGE_VAL};
    ecs_floor under = ecs_find_floor(level, body, at.x, at.y, gentle);
    ecs_point feet = {at.x, at.y, under.z}, away;
    if (under.z > -HUGE_VAL && (under.z + ecs_height_of(body) <= under.clear_below ||
                                !ecs_find_overlap(level, body, feet, ECS_TOLERANCE, &away)))
        return motion_of(feet, at.vx, at.vy, 0);
    return walk_among_obstacles(level, body, from, dt, length, gentle);
}

static ecs_motion stride_on_mesh(const ecs_level *level, const ecs_settings *body, ecs_motion at,
                                 double dt) {
    /* A game may have put it outside the world, or under the ground. */
    at = ecs_within_world(body, at);
    ecs_ground ground = ecs_ground_at(level, at.x, at.y);
    if (ground.z > at.z && ground.z - at.z > HOVER * ecs_slope_length(ground)) at.z = ground.z;
    at = at.vz == 0 ? walk_on_mesh(level, body, at, dt) : fall_on_mesh(level, body, at, dt);
    at.x = ecs_round32(at.x);
    at.y = ecs_round32(at.y);
    at.z = ecs_round32(at.z);
    return at;
}

ecs_motion ecs_travel_on_mesh(const ecs_level *level, const ecs_settings *body, ecs_motion at,
                              double left) {
    double longest = ecs_min(ECS_STRIDE, body->capsule_radius / 2);
    if (level->rows) longest = ecs_min(longest, level->ground_spacing / 2);
    for (int made = 0; made < ECS_MAX_STRIDES; made++) {
        double gained = ecs_min(-(at.vz + body->gravity_z * left), ECS_TERMINAL_SPEED);
        double vertical = at.vz != 0 ? ecs_max(fabs(at.vz), gained) : 0;
        double speed = sqrt(at.vx * at.vx + at.vy * at.vy + vertical * vertical);
        double dt = left / ecs_max(ceil(speed * left / longest), 1);
        at = stride_on_mesh(level, body, at, dt);
        if (!((left -= dt) > 0)) break;
    }
    return at;
}
