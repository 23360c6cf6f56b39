/* One step of movement, equal to the server's to the bit. See docs/reference/movement.md. */
#ifndef ECS_MOVEMENT_H
#define ECS_MOVEMENT_H

#include <math.h>

#include "level.h"

/* systems/physics/body.py explains these. */
#define ECS_SKIN 0.25
#define ECS_STRIDE 32.0
#define ECS_MAX_STRIDES 1024
#define ECS_TERMINAL_SPEED 4000.0
#define ECS_BARELY_FALLING (-0.0009765625)

typedef struct ecs_settings {
    double max_walk_speed, max_acceleration, braking_deceleration_walking, ground_friction;
    double braking_friction_factor, min_analog_walk_speed, input_dead_zone, max_delta_seconds;
    double half_extent, sprint_multiplier, jump_z_velocity, gravity_z, air_control;
    double max_step_height, walkable_slope, capsule_radius;
    uint16_t tick_rate, notify_interval_ms, input_timeout_ms;
    double capsule_height;
} ecs_settings;

typedef struct ecs_input {
    uint32_t sequence;
    uint16_t duration_us, buttons;
    float move_x, move_y, yaw;
} ecs_input;

typedef struct ecs_vector {
    double x, y;
} ecs_vector;

typedef struct ecs_motion {
    double x, y, z, vx, vy, vz;
} ecs_motion;

typedef struct ecs_ground {
    double z, rise_x, rise_y;
} ecs_ground;

static inline ecs_vector ecs_vector_of(double x, double y) {
    ecs_vector vector = {x, y};
    return vector;
}

static inline double ecs_rise_squared(ecs_ground ground) {
    return ground.rise_x * ground.rise_x + ground.rise_y * ground.rise_y;
}

/* Of the steepest line on the ground, for each UU that it runs. */
static inline double ecs_slope_length(ecs_ground ground) {
    return sqrt(1 + ground.rise_x * ground.rise_x + ground.rise_y * ground.rise_y);
}

/* walking.c */
bool ecs_read_settings(ecs_reader *body, ecs_settings *settings);
ecs_vector ecs_new_velocity(const ecs_settings *gait, ecs_vector velocity, ecs_vector move,
                            double dt, double pace, bool airborne);
ecs_motion ecs_accelerate(const ecs_settings *gait, ecs_motion at, ecs_input input,
                          double speed_scale, double dt);
ecs_motion ecs_motion_of(ecs_state state);
ecs_state ecs_rounded_state(ecs_motion at, float yaw);
ecs_state ecs_step(const ecs_settings *gait, const ecs_level *level, ecs_state state,
                   ecs_input input, float speed_scale);

/* travel.c */
ecs_motion ecs_travel(const ecs_level *level, const ecs_settings *body, ecs_motion at, double dt);
/* Stops at the world's edge. */
ecs_motion ecs_within_world(const ecs_settings *body, ecs_motion at);

/* mesh_travel.c */
ecs_motion ecs_travel_on_mesh(const ecs_level *level, const ecs_settings *body, ecs_motion at,
                              double left);

/* probes.c. A segment of -1 is none. Only walls whose tops are over `above` count. */
ecs_ground ecs_ground_at(const ecs_level *level, double x, double y);
ecs_vector ecs_away_from(const ecs_level *level, int32_t segment, double x, double y);
int32_t ecs_nearest_wall(const ecs_level *level, double x, double y, double above, double reach,
                         double *squared);
int32_t ecs_first_hit(const ecs_level *level, double x, double y, ecs_vector move, double radius,
                      double above, double *share);
double ecs_highest_top(const ecs_level *level, double x, double y, double radius, double up_to);

#endif
