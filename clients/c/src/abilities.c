/* The player's abilities as a game shows them, and those that others are using. */
#include "exact.h"

#include "client.h"

bool ecs_set_pitch(ecs_client *client, double pitch) {
    if (!ecs_is_finite(pitch)) return false;
    client->predictor.aim.pitch = (int16_t)floor(ecs_clamp(pitch, -90, 90) * 100 + 0.5);
    return true;
}

void ecs_set_ability_callback(ecs_client *client, ecs_ability_callback callback) {
    client->predictor.on_ability = callback;
}

static ecs_ability status_of(const ecs_predictor *predictor, int slot) {
    const ecs_rules *rules = predictor->aim.rules;
    const ecs_rule *rule = &rules->abilities[slot];
    const ecs_user *user = ecs_predicted_user(predictor);
    double owed_us = ecs_owed_us(rules, user, slot), missing = ceil(owed_us / rule->cooldown_us);
    bool airborne = ecs_predicted(predictor).velocity_z != 0;
    ecs_ability status;
    status.name = rule->name;
    status.button = rule->button;
    status.granted = ecs_has_ability(rules, user, slot);
    status.ready = predictor->speed_scale > 0 && ecs_can_start(rules, user, slot, airborne);
    status.charges = rule->charges - (int)missing;
    status.max_charges = rule->charges;
    status.seconds_to_charge = (owed_us - ecs_max(missing - 1, 0) * rule->cooldown_us) / 1e6;
    status.cooldown_seconds = rule->cooldown_us / 1e6;
    status.cost = rule->cost;
    return status;
}

size_t ecs_abilities(const ecs_client *client, ecs_ability *abilities, size_t capacity) {
    size_t count = 0;
    for (int slot = 0; slot < ECS_MAX_ABILITIES && count < capacity; slot++)
        if (client->predictor.aim.rules->abilities[slot].charges)
            abilities[count++] = status_of(&client->predictor, slot);
    return count;
}

double ecs_max_stamina(const ecs_client *client) {
    return client->predictor.aim.rules->max_stamina;
}

double ecs_stamina(const ecs_client *client) {
    return ecs_max(ecs_max_stamina(client) - ecs_predicted_user(&client->predictor)->spent, 0);
}

void ecs_see_uses(ecs_client *client, const ecs_ability_part *part) {
    ecs_seen_uses *seen = &client->seen[client->seen_count++ % ECS_KEPT_DATAGRAMS];
    seen->tick = (double)client->clock.newest;
    seen->count = part->count;
    for (size_t i = 0; i < part->count; i++) {
        ecs_use_in_view use = part->uses[i];
        /* The entry that gives a slot to the character may not have come yet. */
        uint64_t id = use.slot < client->config.max_visible ? client->slots[use.slot].who.id : 0;
        use.id = (id & 0xFF) == use.id ? id : 0;
        seen->uses[i] = use;
    }
}

/* In the first datagram after the tick that is shown, or else in the newest. */
static const ecs_use_in_view *seen_use(const ecs_client *client, double now, uint64_t id) {
    if (!client->seen_count) return NULL;
    double shown_tick = ecs_shown_tick(&client->clock, &client->settings, now);
    uint32_t newest = client->seen_count - 1, age = 0;
    while (age < newest && age + 1 < ECS_KEPT_DATAGRAMS &&
           client->seen[(newest - age - 1) % ECS_KEPT_DATAGRAMS].tick > shown_tick)
        age++;
    const ecs_seen_uses *seen = &client->seen[(newest - age) % ECS_KEPT_DATAGRAMS];
    for (size_t i = seen->count; id && i--;)
        if (seen->uses[i].id == id) return &seen->uses[i];
    return NULL;
}

bool ecs_ability_used_by(const ecs_client *client, double now, uint64_t id,
                         ecs_active_ability *active) {
    const ecs_user *user = ecs_predicted_user(&client->predictor);
    const ecs_use_in_view *use = id == client->me.id ? NULL : seen_use(client, now, id);
    if (!use && (id != client->me.id || user->phase == ECS_DONE)) return false;
    const ecs_rules *rules = client->predictor.aim.rules;
    const ecs_rule *rule = &rules->abilities[use ? use->ability : user->ability];
    if (!rule->charges) return false;
    memset(active, 0, sizeof *active);
    active->name = rule->name;
    active->phase = use ? (ecs_use_phase)use->phase : user->phase;
    if (use) {
        active->number = use->number;
    } else {
        active->seconds_left = user->left_us / 1e6;
        active->seconds = (user->phase == ECS_CASTING ? rule->cast_us : rule->move_us) / 1e6;
    }
    return true;
}
