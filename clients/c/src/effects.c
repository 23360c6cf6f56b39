/* Reads the effects module's catalog and columns, as docs/guides/effects.md describes them. */
#include <math.h>

#include "client.h"

/* The tags of the three components, which depend on their names alone. */
enum { SHOWN_EFFECTS = 0xA0CE, MORE_EFFECTS = 0x253D, SHOWN_ATTRIBUTES = 0x334B };
static const double WRAP = 4294967296.0; /* ends are hundredths of a second, modulo this */

typedef struct effect_catalog {
    ecs_int_list ids;
    ecs_str_list names;
    ecs_bool_list harmful;
    ecs_str_list attributes;
} effect_catalog;

static bool read_effect_catalog(effect_catalog *catalog, const uint8_t *body, size_t size) {
    ecs_reader in = ecs_reader_of(body, size);
    catalog->ids = ecs_read_int_list(&in);
    catalog->names = ecs_read_str_list(&in);
    catalog->harmful = ecs_read_bool_list(&in);
    catalog->attributes = ecs_read_str_list(&in);
    return !in.failed;
}

void ecs_on_effect_catalog(ecs_client *client, const ecs_reader *body) {
    client->effect_catalog_size = body->left;
    if (body->left) memcpy(client->effect_catalog, body->at, body->left);
}

static bool name_effect(effect_catalog catalog, uint32_t id, ecs_effect *effect) {
    int64_t each;
    ecs_text name;
    while (ecs_int_list_next(&catalog.ids, &each) && ecs_str_list_next(&catalog.names, &name) &&
           ecs_bool_list_next(&catalog.harmful, &effect->harmful)) {
        effect->name.data = (const uint8_t *)name.data;
        effect->name.size = name.size;
        if (each == id) return true;
    }
    return false;
}

static double effect_seconds_left(const ecs_client *client, double now, uint32_t end) {
    double unix_now = (double)client->told_us / 1e4 + (now - client->told_at) * 100;
    double left = remainder(end - unix_now, WRAP);
    return !end ? HUGE_VAL : left > 0 ? left / 100 : 0;
}

size_t ecs_effects(const ecs_client *client, double now, const ecs_character *of,
                   size_t fixed_size, ecs_effect *effects, size_t capacity) {
    effect_catalog catalog;
    size_t count = 0;
    if (!read_effect_catalog(&catalog, client->effect_catalog, client->effect_catalog_size))
        return 0;
    for (int more = 0; more < 2; more++) {
        uint16_t tag = (uint16_t)(more ? MORE_EFFECTS : SHOWN_EFFECTS);
        ecs_reader slots = ecs_component(of->public_record, fixed_size, tag);
        while (slots.left >= 8 && count < capacity) {
            uint32_t word = ecs_read_u32(&slots), end = ecs_read_u32(&slots);
            ecs_effect effect;
            if (!name_effect(catalog, word >> 8, &effect)) continue;
            effect.stacks = (uint8_t)(word & 0xFF);
            effect.seconds_left = effect_seconds_left(client, now, end);
            effects[count++] = effect;
        }
    }
    return count;
}

bool ecs_attribute(const ecs_client *client, size_t fixed_size, const char *name, float *value) {
    effect_catalog catalog;
    ecs_character me;
    ecs_text each;
    if (!ecs_me(client, &me) ||
        !read_effect_catalog(&catalog, client->effect_catalog, client->effect_catalog_size))
        return false;
    ecs_reader values = ecs_component(me.private_record, fixed_size, SHOWN_ATTRIBUTES);
    while (ecs_str_list_next(&catalog.attributes, &each) && values.left >= 4) {
        float found = ecs_read_f32(&values);
        if (each.size == strlen(name) && !memcmp(each.data, name, each.size)) {
            *value = found;
            return true;
        }
    }
    return false;
}
