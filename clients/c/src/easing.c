/* ecs_server/client/easing.py: how far from its predicted place the player is shown. */
#include "exact.h"

#include "client.h"

static const double EASING_SECONDS = 0.3;
static const double LONGEST_EASED = 1500; /* UU; a larger correction is shown at once */

static double share_left(const ecs_easing *easing, double now) {
    double left = ecs_clamp(1 - (now - easing->since) / EASING_SECONDS, 0, 1);
    return left * left;
}

ecs_state ecs_shown(const ecs_client *client, double now) {
    ecs_state state = ecs_predicted(&client->predictor);
    double share = share_left(&client->easing, now);
    state.x = (float)(state.x + client->easing.offset[0] * share);
    state.y = (float)(state.y + client->easing.offset[1] * share);
    state.z = (float)(state.z + client->easing.offset[2] * share);
    return state;
}

void ecs_ease(ecs_client *client, ecs_state before, double now, int teleports) {
    ecs_easing *easing = &client->easing;
    ecs_state after = ecs_predicted(&client->predictor);
    double *offset = easing->offset, share = share_left(easing, now);
    if (teleports >= 0 && !(easing->knows_teleports && teleports == easing->teleports)) {
        easing->knows_teleports = true;
        easing->teleports = teleports;
        offset[0] = offset[1] = offset[2] = 0;
    } else if (before.x != after.x || before.y != after.y || before.z != after.z) {
        offset[0] = before.x + offset[0] * share - after.x;
        offset[1] = before.y + offset[1] * share - after.y;
        offset[2] = before.z + offset[2] * share - after.z;
        double squared = offset[0] * offset[0] + offset[1] * offset[1] + offset[2] * offset[2];
        if (!(sqrt(squared) <= LONGEST_EASED)) offset[0] = offset[1] = offset[2] = 0;
        easing->since = now;
    }
}
