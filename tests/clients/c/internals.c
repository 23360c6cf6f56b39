/* The parts of the C client that no driver command reaches.
 *     internals self-test | sha256 */
#include <stdio.h>

#include "movement.h"

/* The self-test walks no mesh, and these builds are quicker without that code. */
ecs_motion ecs_travel_on_mesh(const ecs_level *level, const ecs_settings *body, ecs_motion at,
                              double left) {
    (void)level, (void)body, (void)left;
    return at;
}

int main(int count, char **arguments) {
    uint8_t data[200], digest[32];
    if (count > 1 && !strcmp(arguments[1], "self-test"))
        return puts(ecs_self_test() ? "exact" : "inexact") < 0;
    for (size_t size = 0; size < sizeof data; size++) {
        data[size] = (uint8_t)size;
        ecs_sha256(data, size, digest);
        for (int i = 0; i < 32; i++) printf("%02x%s", digest[i], i == 31 ? "\n" : "");
    }
    return 0;
}
