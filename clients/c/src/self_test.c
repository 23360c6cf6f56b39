/* Runs the real movement code and compares every bit of its 64-bit results with a correct
 * build's. Rounded states would hide most differences. */
#include "exact.h"

#include "movement.h"

#define EXPECTED_DIGEST UINT64_C(0xE83464B45F16FE85)

static uint64_t mixed(uint64_t digest, double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    digest = (digest ^ bits) * UINT64_C(0x100000001B3);
    return digest ^ digest >> 29;
}

/* One slanted wall on one uneven square of ground. */
static bool build_hillside(ecs_level *level, uint8_t *buffer, size_t capacity) {
    static const uint32_t counts[8] = {1, 0, 1, 1, 1, 2, 2, 0}, cells_and_item[4] = {0, 1, 1, 0};
    static const double places[8] = {0, 0, 1000, -310.7, -290.3, 611.1, -3.3, 0.0117};
    static const float wall[5] = {-203.1f, 171.7f, 187.3f, -59.9f, 1e6f};
    static const uint16_t heights[4] = {1201, 9377, 4513, 60013};
    ecs_writer out = ecs_writer_of(buffer, capacity);
    ecs_write_bytes(&out, "ECSL", 4);
    ecs_write_unsigned(&out, 1, 4);
    ecs_write_unsigned(&out, 0, ECS_HASH_BYTES);
    for (int i = 0; i < 8; i++) ecs_write_unsigned(&out, counts[i], 4);
    for (int i = 0; i < 8; i++) ecs_write_float(&out, places[i]);
    for (int i = 0; i < 5; i++) ecs_write_f32(&out, wall[i]);
    for (int i = 0; i < 4; i++) ecs_write_unsigned(&out, cells_and_item[i], 4);
    for (int i = 0; i < 4; i++) ecs_write_unsigned(&out, heights[i], 2);
    return ecs_level_unpack(level, buffer, out.size);
}

bool ecs_self_test(void) {
    static const ecs_settings gait = {500,  800, 2000, 7.3, 1.1, 20,   0.05, 0.05, 1e4, 1.5,
                                      420, -980, 0.35, 45,  0.6, 34.1, 30,   100,  250,  176};
    volatile double opaque_dt = 0.0371; /* so that the compiler cannot work it all out */
    uint8_t packed[192];
    ecs_level level;
    if (!build_hillside(&level, packed, sizeof packed)) return false;

    uint64_t digest = 0;
    ecs_motion at = {-120, -90, 150, 0, 0, -1};
    for (int step = 0; step < 200; step++) {
        double dt = opaque_dt, push = step % 50 < 44 ? 0.7 : 0;
        ecs_vector move = {step % 100 < 60 ? push : -push, step % 70 < 55 ? push : -push};
        if (step % 64 == 63) at.vz = gait.jump_z_velocity;
        ecs_vector v = {at.vx, at.vy};
        v = ecs_new_velocity(&gait, v, move, dt, 1, at.vz != 0);
        at.vx = v.x;
        at.vy = v.y;
        at = ecs_travel(&level, &gait, at, dt);
        double ground = ecs_ground_at(&level, at.x, at.y).z;
        double results[9] = {v.x, v.y, at.x, at.y, at.z, at.vx, at.vy, at.vz, ground};
        for (int i = 0; i < 9; i++) digest = mixed(digest, results[i]);
    }
    return digest == EXPECTED_DIGEST;
}
