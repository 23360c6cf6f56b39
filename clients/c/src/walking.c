/* systems/physics/walking.py and stepping.py, operation for operation. */
#include "exact.h"

#include "movement.h"

static const double MIN_STEP_SECONDS = 1e-6;
static const double MAX_BRAKING_STEP_SECONDS = 1.0 / 33;
static const double OVERSPEED_TOLERANCE = 1.01; /* on speed squared */
static const double STOP_SPEED = 10;
static const double AIR_BOOST_BELOW = 25;
static const double DEFAULT_CAPSULE_HEIGHT = 176; /* a 0.1.0 server does not tell it */

static double read_unsigned_figure(ecs_reader *body) {
    double figure = ecs_read_figure(body);
    if (figure < 0) body->failed = true;
    return figure;
}

bool ecs_read_settings(ecs_reader *body, ecs_settings *settings) {
    ecs_settings read;
    ecs_read_u32(body); /* the revision */
    read.max_walk_speed = read_unsigned_figure(body);
    read.max_acceleration = read_unsigned_figure(body);
    read.braking_deceleration_walking = read_unsigned_figure(body);
    read.ground_friction = read_unsigned_figure(body);
    read.braking_friction_factor = read_unsigned_figure(body);
    read.min_analog_walk_speed = read_unsigned_figure(body);
    read.input_dead_zone = read_unsigned_figure(body);
    read.max_delta_seconds = read_unsigned_figure(body);
    read.half_extent = read_unsigned_figure(body);
    read.tick_rate = ecs_read_u16(body);
    read.notify_interval_ms = ecs_read_u16(body);
    read.input_timeout_ms = ecs_read_u16(body);
    read.sprint_multiplier = read_unsigned_figure(body);
    read.jump_z_velocity = read_unsigned_figure(body);
    read.gravity_z = ecs_read_figure(body);
    read.air_control = read_unsigned_figure(body);
    read.max_step_height = read_unsigned_figure(body);
    read.walkable_slope = read_unsigned_figure(body);
    read.capsule_radius = read_unsigned_figure(body);
    read.capsule_height = body->left >= 8 ? read_unsigned_figure(body) : DEFAULT_CAPSULE_HEIGHT;
    if (read.gravity_z > 0 || read.capsule_radius < 1) return false;
    if (body->failed || !read.tick_rate || read.max_delta_seconds < 0.001) return false;
    *settings = read;
    return true;
}

static double dot(ecs_vector a, ecs_vector b) { return a.x * b.x + a.y * b.y; }
static ecs_vector scaled(ecs_vector v, double by) { return ecs_vector_of(v.x * by, v.y * by); }
static ecs_vector divided(ecs_vector v, double by) { return ecs_vector_of(v.x / by, v.y / by); }

static bool is_too_fast(ecs_vector v, double limit) {
    return dot(v, v) > OVERSPEED_TOLERANCE * (limit * limit);
}

static ecs_vector brake(const ecs_settings *gait, ecs_vector v, double left) {
    const ecs_vector rest = {0, 0};
    double friction = gait->ground_friction * gait->braking_friction_factor;
    double deceleration = gait->braking_deceleration_walking;
    if (friction == 0 && deceleration == 0) return v;
    if (!(dot(v, v) > 0)) return rest;

    ecs_vector heading = divided(v, sqrt(dot(v, v)));
    while (left >= MIN_STEP_SECONDS) {
        bool split = left > MAX_BRAKING_STEP_SECONDS && friction > 0;
        double step = split ? ecs_min(left * 0.5, MAX_BRAKING_STEP_SECONDS) : left;
        v.x -= (friction * v.x + deceleration * heading.x) * step;
        v.y -= (friction * v.y + deceleration * heading.y) * step;
        if (!(dot(v, heading) > 0)) return rest;
        left -= step;
    }
    return dot(v, v) > (deceleration > 0 ? STOP_SPEED * STOP_SPEED : 1e-4) ? v : rest;
}

static ecs_vector steer_or_brake(const ecs_settings *gait, ecs_vector v, ecs_vector move,
                                 double push, double limit, double dt) {
    double speed = sqrt(dot(v, v));
    bool too_fast = is_too_fast(v, limit);
    if (push == 0 || too_fast) {
        ecs_vector slowed = brake(gait, v, dt);
        /* Someone still pushing forward slows to the limit, and no further. */
        bool overshot = too_fast && dot(slowed, slowed) < limit * limit && dot(move, v) > 0;
        return overshot ? scaled(divided(v, speed), limit) : slowed;
    }
    double grip = ecs_min(dt * gait->ground_friction, 1);
    v.x -= (v.x - move.x / push * speed) * grip;
    v.y -= (v.y - move.y / push * speed) * grip;
    return v;
}

static ecs_vector accelerate(const ecs_settings *gait, ecs_vector v, ecs_vector move, double limit,
                             double dt) {
    double cap = is_too_fast(v, limit) ? sqrt(dot(v, v)) : limit;
    v.x += move.x * gait->max_acceleration * dt;
    v.y += move.y * gait->max_acceleration * dt;
    double speed = sqrt(dot(v, v));
    return speed > cap ? scaled(v, cap / speed) : v;
}

ecs_vector ecs_new_velocity(const ecs_settings *gait, ecs_vector velocity, ecs_vector move,
                            double dt, double pace, bool airborne) {
    double length = sqrt(dot(move, move)), push = ecs_min(length, 1);
    move = divided(move, ecs_max(length, 1));
    if (push < gait->input_dead_zone) move.x = move.y = push = 0;
    double limit = ecs_max(push * gait->max_walk_speed, gait->min_analog_walk_speed) * pace;
    if (airborne) {
        bool slow = dot(velocity, velocity) < AIR_BOOST_BELOW * AIR_BOOST_BELOW;
        move = scaled(move, slow ? ecs_min(gait->air_control * 2, 1) : gait->air_control);
    } else {
        velocity = steer_or_brake(gait, velocity, move, push, limit, dt);
    }
    return push > 0 ? accelerate(gait, velocity, move, limit, dt) : velocity;
}

ecs_motion ecs_accelerate(const ecs_settings *gait, ecs_motion at, ecs_input input,
                          double speed_scale, double dt) {
    double pace = speed_scale * (input.buttons & ECS_SPRINT ? gait->sprint_multiplier : 1);
    if ((input.buttons & ECS_JUMP) && at.vz == 0 && pace > 0) at.vz = gait->jump_z_velocity;
    ecs_vector move = ecs_vector_of(input.move_x, input.move_y);
    ecs_vector v = ecs_new_velocity(gait, ecs_vector_of(at.vx, at.vy), move, dt, pace, at.vz != 0);
    at.vx = v.x;
    at.vy = v.y;
    return at;
}

ecs_motion ecs_motion_of(ecs_state state) {
    ecs_motion at = {state.x,          state.y,          state.z,
                     state.velocity_x, state.velocity_y, state.velocity_z};
    return at;
}

ecs_state ecs_rounded_state(ecs_motion at, float yaw) {
    ecs_state state = {(float)at.x,  (float)at.y,  (float)at.z, (float)at.vx,
                       (float)at.vy, (float)at.vz, yaw};
    return state;
}

ecs_state ecs_step(const ecs_settings *gait, const ecs_level *level, ecs_state state,
                   ecs_input input, float speed_scale) {
    double dt = ecs_min(input.duration_us / 1e6, gait->max_delta_seconds);
    ecs_motion from = ecs_accelerate(gait, ecs_motion_of(state), input, speed_scale, dt);
    return ecs_rounded_state(ecs_travel(level, gait, from, dt), input.yaw);
}
