/* systems/physics/travel.py, operation for operation: walls, slopes, ledges and gravity. */
#include "exact.h"

#include "movement.h"

enum { MAX_SLIDES = 4 };
static const double NO_HEADWAY = 1e-6;

static ecs_motion halted(ecs_motion at) {
    at.vx = at.vy = 0;
    return at;
}

static void keep_within(double edge, double *position, double *velocity) {
    if (fabs(*position) > edge) {
        *position = copysign(edge, *position);
        *velocity = 0;
    }
}

ecs_motion ecs_within_world(const ecs_settings *body, ecs_motion at) {
    keep_within(body->half_extent, &at.x, &at.vx);
    keep_within(body->half_extent, &at.y, &at.vy);
    return at;
}

/* Moves along the ground plane, sliding on whatever is met. */
static ecs_motion slide(const ecs_level *level, const ecs_settings *body, ecs_motion start,
                        double dt, double above) {
    double radius = body->capsule_radius, share, squared;
    ecs_motion at = start;
    for (int slides = 0;; slides++) {
        bool turned_back = slides > 0 && at.vx * start.vx + at.vy * start.vy <= NO_HEADWAY;
        if (slides == MAX_SLIDES || turned_back) {
            at = halted(at);
            break;
        }
        ecs_vector move = {at.vx * dt, at.vy * dt};
        int32_t hit = ecs_first_hit(level, at.x, at.y, move, radius + ECS_SKIN, above, &share);
        at.x += move.x * share;
        at.y += move.y * share;
        dt *= 1 - share;
        if (hit < 0) break;
        ecs_vector out = ecs_away_from(level, hit, at.x, at.y);
        double into = (at.vx * out.x + at.vy * out.y) / (out.x * out.x + out.y * out.y);
        at.vx -= out.x * into;
        at.vy -= out.y * into;
    }
    bool at_edge = fabs(at.x) > body->half_extent || fabs(at.y) > body->half_extent;
    at = ecs_within_world(body, at);
    at.x = ecs_round32(at.x);
    at.y = ecs_round32(at.y);

    /* The edge may have pressed it into a wall, or through one. */
    ecs_vector whole = {at.x - start.x, at.y - start.y};
    if (at_edge && ecs_first_hit(level, start.x, start.y, whole, radius, above, &share) >= 0) {
        return halted(start);
    }

    /* Rounding can creep into the skin, step by step. Push back out, and never go deeper. */
    int32_t wall = ecs_nearest_wall(level, at.x, at.y, above, radius + ECS_SKIN / 2, &squared);
    if (wall < 0) return at;
    if (squared > 0) {
        ecs_vector out = ecs_away_from(level, wall, at.x, at.y);
        double push = (radius + ECS_SKIN) / sqrt(squared) - 1;
        at.x = ecs_round32(at.x + out.x * push);
        at.y = ecs_round32(at.y + out.y * push);
    }
    return ecs_nearest_wall(level, at.x, at.y, above, radius, &squared) < 0 ? at : halted(start);
}

static ecs_motion at_height(ecs_motion at, double z, double vz) {
    at.z = ecs_round32(z);
    at.vz = vz;
    return at;
}

static ecs_motion fall(const ecs_settings *body, ecs_motion at, double dt, ecs_ground ground,
                       double floor_z, bool slippery) {
    double vz = ecs_max(at.vz + body->gravity_z * dt, -ECS_TERMINAL_SPEED);
    double z = at.z + (at.vz + vz) * 0.5 * dt;
    if (z <= floor_z) {
        z = floor_z;
        if (!slippery) return at_height(at, z, 0);
        double into = ecs_min(vz - at.vx * ground.rise_x - at.vy * ground.rise_y, 0) /
                      (1 + ecs_rise_squared(ground));
        at.vx += ground.rise_x * into;
        at.vy += ground.rise_y * into;
        vz -= into;
    }
    return at_height(at, z, ecs_round32(vz) != 0 ? vz : ECS_BARELY_FALLING);
}

static ecs_motion stride(const ecs_level *level, const ecs_settings *body, ecs_motion from,
                         double dt) {
    bool falling = from.vz != 0, in_ditch = false;
    double above = falling ? from.z : from.z + body->max_step_height;
    double steep = body->walkable_slope * body->walkable_slope;

    ecs_motion to = slide(level, body, from, dt, above);
    ecs_ground ground = ecs_ground_at(level, to.x, to.y);
    if (ground.z > from.z && ecs_rise_squared(ground) > steep) {
        /* Too steep to climb: try along the contour instead. */
        double uphill =
            (from.vx * ground.rise_x + from.vy * ground.rise_y) / ecs_rise_squared(ground);
        ecs_motion along = from;
        along.vx -= ground.rise_x * uphill;
        along.vy -= ground.rise_y * uphill;
        ecs_ground behind = ecs_ground_at(level, from.x, from.y);
        in_ditch = behind.rise_x * ground.rise_x + behind.rise_y * ground.rise_y < 0;
        to = slide(level, body, along, dt, above);
        ground = ecs_ground_at(level, to.x, to.y);
        if (ground.z > from.z && ecs_rise_squared(ground) > steep) {
            to = halted(from);
            ground = behind;
        }
    }

    double top = ecs_highest_top(level, to.x, to.y, body->capsule_radius, above);
    double floor_z = ecs_max(top, ground.z);
    bool slippery = ground.z > top && ecs_rise_squared(ground) > steep && !in_ditch;
    if (falling) return fall(body, to, dt, ground, floor_z, slippery);
    if (floor_z >= from.z - body->max_step_height && !slippery) return at_height(to, floor_z, 0);
    return at_height(to, ecs_max(from.z, floor_z), ECS_BARELY_FALLING);
}

ecs_motion ecs_travel(const ecs_level *level, const ecs_settings *body, ecs_motion at, double dt) {
    if (level->mesh.triangle_count) return ecs_travel_on_mesh(level, body, at, dt);
    double strides = 1;
    if (level->segment_count || level->rows) {
        double longest = level->rows ? ecs_min(ECS_STRIDE, level->ground_spacing / 2) : ECS_STRIDE;
        strides = ecs_max(1, ceil(sqrt(at.vx * at.vx + at.vy * at.vy) * dt / longest));
    }
    for (int made = 0; made < strides && made < ECS_MAX_STRIDES; made++)
        at = stride(level, body, at, dt / strides);
    return at;
}
