/* What a client knows of projectiles. Times are in unwrapped ticks. */
#ifndef ECS_PROJECTILES_H
#define ECS_PROJECTILES_H

#include "ecs_wire.h"

enum {
    ECS_PROJECTILE_KIND_ID = 180, /* the standard module's packet */
    ECS_MAX_PROJECTILE_KINDS = 256,
    ECS_MAX_FLIGHTS = 2048,
    ECS_MAX_SHOTS = 64, /* predicted, and not yet judged */
    ECS_MAX_LEGS = 8,   /* the newest; a flight is drawn only two cycles in the past */
    ECS_MAX_HITS = 16
};

typedef struct ecs_flight_kind {
    int64_t number;
    double speed, seconds, hitscan_range, gravity, radius, height, blast_radius;
    char name[64];
} ecs_flight_kind;

typedef struct ecs_leg {
    double start;
    float duration, origin[3], velocity[3], gravity, turn[3], turn_ticks;
    bool is_turn, ends_at_wall;
} ecs_leg;

typedef struct ecs_flight_hit {
    double tick;
    float number, place[3];
    bool ends, is_reported;
} ecs_flight_hit;

typedef struct ecs_flight {
    int64_t id; /* as the game knows it */
    uint16_t kind;
    bool is_mine, has_guess, is_matched, is_over;
    uint32_t sequence; /* of the input that fired the guess */
    double heard_at, matched_at;
    size_t leg_count, hit_count;
    ecs_leg guess, first, legs[ECS_MAX_LEGS];
    ecs_flight_hit hits[ECS_MAX_HITS];
} ecs_flight;

typedef struct ecs_flights {
    uint8_t epoch;
    size_t kind_count, count, shot_count;
    ecs_flight_kind kinds[ECS_MAX_PROJECTILE_KINDS];
    uint32_t numbers[ECS_MAX_FLIGHTS]; /* the server's id of each */
    ecs_flight tracks[ECS_MAX_FLIGHTS], shots[ECS_MAX_SHOTS];
} ecs_flights;

/* Takes a ProjectileKind. A malformed one is ignored. */
void ecs_learn_projectile_kind(ecs_flights *flights, ecs_reader body);
/* Draws the player's own shot, if the ability has one. */
void ecs_predict_shot(ecs_client *client, const ecs_predicted_use *use);
/* Takes the bytes after the last entry of the newest S_Stream, which acknowledges `sequence`. */
void ecs_on_flight_notes(ecs_client *client, ecs_bytes notes, uint32_t sequence);

#endif
