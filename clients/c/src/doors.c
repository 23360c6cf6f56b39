/* Which of the level's doors are open: as S_Doors has told, or else as they start. */
#include "client.h"

enum { UNTOLD, TOLD_CLOSED, TOLD_OPEN };

void ecs_apply_doors(ecs_loader *loader) {
    ecs_level_doors *doors = &loader->level.doors;
    for (size_t door = 1; door <= doors->count; door++) {
        uint8_t told = loader->told[door];
        loader->open[door] = told == UNTOLD ? doors->starts_open[door - 1] != 0 : told == TOLD_OPEN;
    }
    doors->open = loader->open;
}

const char *ecs_on_doors(ecs_loader *loader, ecs_reader *body) {
    ecs_bytes hash = ecs_take(body, ECS_HASH_BYTES);
    size_t first = ecs_read_u16(body);
    if (body->failed || !first) return "the server sent a bad S_Doors";
    if (memcmp(hash.data, loader->hash, ECS_HASH_BYTES) != 0) return NULL; /* an earlier level's */
    for (size_t bit = 0; bit < 8 * body->left && first + bit <= ECS_MAX_DOORS; bit++)
        loader->told[first + bit] = body->at[bit / 8] >> bit % 8 & 1 ? TOLD_OPEN : TOLD_CLOSED;
    if (!loader->expected) ecs_apply_doors(loader);
    return NULL;
}

size_t ecs_doors(const ecs_client *client, ecs_door *doors, size_t capacity) {
    const ecs_level_doors *known = &client->loader.level.doors;
    const char *name = known->names;
    size_t count = 0;
    for (; count < known->count && count < capacity; name += strlen(name) + 1, count++) {
        doors[count].name = name;
        doors[count].open = known->open[count + 1];
    }
    return count;
}

bool ecs_is_door_open(const ecs_client *client, const char *name) {
    const ecs_level_doors *known = &client->loader.level.doors;
    const char *each = known->names;
    for (size_t door = 1; door <= known->count; each += strlen(each) + 1, door++)
        if (!strcmp(each, name)) return known->open[door];
    return false;
}
