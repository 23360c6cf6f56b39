/* Projectiles, drawn from their first figures: see docs/reference/projectile-stream.md. */
#include "exact.h"

#include "client.h"

enum { NOTE_LAUNCH, NOTE_TURN, NOTE_PIERCE, NOTE_STRIKE, NOTE_FORGET, NOTE_CLAIM };
enum { WHAT_MASK = 7, ENDS_AT_WALL = 8, HAS_MORE_NOTES = 1, NOTE_BYTES = 60, TIME_STEPS = 64 };
static const double KEPT_TICKS = 160;      /* after its end; a note may be repeated for 128 */
static const double LEAST_GUESS_TICKS = 3; /* for which a predicted shot shows */
static const double SHOT_EASING = 0.25;    /* ticks a tick, to fall in with the server's shot */
static const double NO_END = -1e300, DEGREE = 3.14159265358979323846 / 180;

static double signed_gap(uint32_t later, uint32_t earlier) {
    return (double)(uint32_t)(later - earlier + 0x80000000u) - 0x80000000u;
}

static size_t kind_index(const ecs_flights *flights, int64_t number) {
    size_t at = 0;
    while (at < flights->kind_count && flights->kinds[at].number != number) at++;
    return at;
}

void ecs_learn_projectile_kind(ecs_flights *flights, ecs_reader body) {
    ecs_flight_kind kind;
    double *figures[] = {&kind.speed,  &kind.seconds, &kind.hitscan_range, &kind.gravity,
                         &kind.radius, &kind.height,  &kind.blast_radius};
    memset(&kind, 0, sizeof kind);
    kind.number = ecs_read_int(&body);
    for (size_t i = 0; i < 7; i++) *figures[i] = ecs_clamp(ecs_read_float(&body), -1e9, 1e9);
    ecs_text name = ecs_read_str(&body);
    size_t at = kind_index(flights, kind.number);
    if (body.failed || name.size >= sizeof kind.name || at == ECS_MAX_PROJECTILE_KINDS) return;
    memcpy(kind.name, name.data, name.size);
    flights->kinds[at] = kind;
    flights->kind_count += at == flights->kind_count;
}

void ecs_predict_shot(ecs_client *client, const ecs_predicted_use *use) {
    ecs_flights *flights = &client->flights;
    const ecs_flight_kind *kind = flights->kinds, *end = kind + flights->kind_count;
    while (kind < end && strcmp(kind->name, use->projectile) != 0) kind++;
    if (kind == end || flights->shot_count == ECS_MAX_SHOTS) return;
    ecs_flight *shot = &flights->shots[flights->shot_count++];
    memset(shot, 0, sizeof *shot);
    shot->id = -(int64_t)use->id;
    shot->kind = (uint16_t)kind->number;
    shot->is_mine = shot->has_guess = true;
    shot->sequence = client->predictor.sequence;

    ecs_state from = use->state;
    double pitch = use->pitch, newest = (double)client->clock.newest;
    double tick = newest + signed_gap(use->seen_tick, (uint32_t)client->clock.newest);
    bool is_hitscan = kind->hitscan_range > 0;
    double rate = client->settings.tick_rate, yaw = from.yaw * DEGREE;
    double speed = is_hitscan ? kind->hitscan_range * (double)TIME_STEPS : kind->speed / rate;
    double flat = cos(pitch * DEGREE) * speed;
    ecs_leg *leg = &shot->guess;
    leg->start = is_hitscan ? tick - 1 : tick;
    leg->duration = (float)(is_hitscan ? 1 / (double)TIME_STEPS : kind->seconds * rate);
    leg->gravity = (float)(is_hitscan ? 0 : -kind->gravity / (rate * rate));
    leg->origin[0] = from.x;
    leg->origin[1] = from.y;
    leg->origin[2] = (float)(from.z + kind->height);
    leg->velocity[0] = (float)(cos(yaw) * flat);
    leg->velocity[1] = (float)(sin(yaw) * flat);
    leg->velocity[2] = (float)(sin(pitch * DEGREE) * speed);
}

static const ecs_flight_hit *strike_of(const ecs_flight *flight) {
    for (size_t i = 0; i < flight->hit_count; i++)
        if (flight->hits[i].ends) return &flight->hits[i];
    return NULL;
}

static double flight_end(const ecs_flight *flight) {
    const ecs_flight_hit *strike = strike_of(flight);
    if (strike || !flight->leg_count) return strike ? strike->tick : NO_END;
    return flight->legs[flight->leg_count - 1].start + flight->legs[flight->leg_count - 1].duration;
}

static void forget_flight(ecs_flights *flights, size_t at) {
    flights->numbers[at] = flights->numbers[--flights->count];
    flights->tracks[at] = flights->tracks[flights->count];
}

/* A turn may follow a launch within one tick, and then takes its place. */
static double leg_order(const ecs_leg *leg) { return leg->start + leg->is_turn / 128.0; }

static void add_leg(ecs_flight *flight, const ecs_leg *leg) {
    size_t at = 0;
    while (at < flight->leg_count && leg_order(&flight->legs[at]) < leg_order(leg)) at++;
    if (at < flight->leg_count && leg_order(&flight->legs[at]) == leg_order(leg)) return;
    if (!flight->leg_count || leg_order(leg) < leg_order(&flight->first)) flight->first = *leg;
    if (at == flight->leg_count) flight->is_over = false;
    if (flight->leg_count == ECS_MAX_LEGS) {
        if (!at--) return;
        memmove(flight->legs, flight->legs + 1, --flight->leg_count * sizeof *leg);
    }
    memmove(flight->legs + at + 1, flight->legs + at, (flight->leg_count++ - at) * sizeof *leg);
    flight->legs[at] = *leg;
}

static void add_hit(ecs_flight *flight, const ecs_leg *note, bool ends) {
    for (size_t i = 0; i < flight->hit_count; i++)
        if (flight->hits[i].number == note->duration) return;
    if (flight->hit_count == ECS_MAX_HITS) return;
    ecs_flight_hit hit = {note->start, note->duration, {0, 0, 0}, ends, false};
    memcpy(hit.place, note->origin, sizeof hit.place);
    flight->hits[flight->hit_count++] = hit;
}

static void claim_shot(ecs_flights *flights, ecs_flight *flight, uint32_t use) {
    flight->is_mine = true;
    for (size_t i = 0; i < flights->shot_count; i++) {
        if (flights->shots[i].id != -(int64_t)use) continue;
        flight->id = flights->shots[i].id;
        flight->guess = flights->shots[i].guess;
        flight->has_guess = true;
        flights->shots[i] = flights->shots[--flights->shot_count];
    }
}

static void read_figures(ecs_reader *body, float *figures, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (!ecs_is_finite(figures[i] = ecs_read_f32(body))) body->failed = true;
}

static void take_note(ecs_flights *flights, const uint8_t *data, int64_t tick) {
    uint8_t padded[NOTE_BYTES] = {0};
    memcpy(padded, data, data[0] < sizeof padded ? data[0] : sizeof padded);
    ecs_reader body = ecs_reader_of(padded + 2, sizeof padded - 2);
    int what = padded[1] & WHAT_MASK;
    uint16_t kind = ecs_read_u16(&body);
    uint32_t number = ecs_read_u32(&body), time = ecs_read_u32(&body);
    double ahead = signed_gap(time, (uint32_t)tick * (uint32_t)TIME_STEPS);
    ecs_leg note;
    note.start = (double)tick + ahead / (double)TIME_STEPS;
    note.is_turn = what == NOTE_TURN;
    note.ends_at_wall = (padded[1] & ENDS_AT_WALL) != 0;
    read_figures(&body, &note.duration, 1);
    read_figures(&body, note.origin, 3);
    read_figures(&body, note.velocity, 3);
    read_figures(&body, &note.gravity, 1);
    read_figures(&body, note.turn, 3);
    read_figures(&body, &note.turn_ticks, 1);

    size_t at = 0;
    while (at < flights->count && flights->numbers[at] != number) at++;
    if (body.failed || what > NOTE_CLAIM || at == ECS_MAX_FLIGHTS) return;
    if (what == NOTE_FORGET) {
        if (at < flights->count) forget_flight(flights, at);
        return;
    }
    ecs_flight *flight = &flights->tracks[at];
    if (at == flights->count) {
        memset(flight, 0, sizeof *flight);
        flight->id = flights->numbers[flights->count++] = number;
        flight->kind = kind;
    }
    flight->heard_at = (double)tick;
    if (what == NOTE_CLAIM) claim_shot(flights, flight, time);
    else if (what <= NOTE_TURN) add_leg(flight, &note);
    else add_hit(flight, &note, what == NOTE_STRIKE);
}

void ecs_on_flight_notes(ecs_client *client, ecs_bytes notes, uint32_t sequence) {
    ecs_flights *flights = &client->flights;
    const uint8_t *data = notes.data;
    if (notes.size >= 2 && data[0] != flights->epoch) {
        flights->epoch = data[0];
        flights->count = 0;
    }
    for (size_t at = 2; at < notes.size && data[at] >= 2 && data[at] <= notes.size - at;) {
        take_note(flights, data + at, client->clock.newest);
        at += data[at];
    }
    bool has_more = notes.size >= 2 && (data[1] & HAS_MORE_NOTES);
    for (size_t i = has_more ? 0 : flights->shot_count; i--;)
        if (!ecs_is_newer(flights->shots[i].sequence, sequence)) /* so it was refused */
            flights->shots[i] = flights->shots[--flights->shot_count];
    for (size_t i = flights->count; i--;) {
        double last = ecs_max(flights->tracks[i].heard_at, flight_end(&flights->tracks[i]));
        if (last < (double)client->clock.newest - KEPT_TICKS) forget_flight(flights, i);
    }
}

/* The server may start a shot later than it was predicted. It then slows for a while. */
static double flight_time(ecs_flight *flight, double shown) {
    if (!(flight->has_guess && flight->leg_count)) return shown;
    if (!flight->is_matched) flight->matched_at = shown;
    flight->is_matched = true;
    double lead = flight->first.start - flight->guess.start;
    return shown + ecs_max(lead - SHOT_EASING * (shown - flight->matched_at), 0);
}

static void place_on_leg(ecs_projectile *out, const ecs_leg *leg, double age, double rate) {
    double span = leg->turn_ticks;
    bool is_turning = age >= 0 && age < span;
    double turned = is_turning ? age * age / (2 * span) : age - span / 2;
    for (int axis = 0; axis < 3; axis++) {
        double fall = axis == 2 ? leg->gravity * age : 0, speed = leg->velocity[axis];
        out->position[axis] = leg->origin[axis] + (speed + fall / 2) * age + leg->turn[axis] * turned;
        out->velocity[axis] = (speed + fall + leg->turn[axis] * (is_turning ? age / span : 1)) * rate;
    }
}

static void describe_flight(const ecs_flights *flights, const ecs_flight *flight,
                            ecs_projectile *out) {
    size_t at = kind_index(flights, flight->kind);
    const ecs_leg *first = flight->leg_count ? &flight->first : &flight->guess;
    bool is_known = at < flights->kind_count, has_origin = flight->leg_count || flight->has_guess;
    out->id = flight->id;
    out->name = is_known ? flights->kinds[at].name : "";
    out->radius = is_known ? flights->kinds[at].radius : 0;
    out->blast_radius = is_known ? flights->kinds[at].blast_radius : 0;
    out->is_hitscan = is_known && flights->kinds[at].hitscan_range > 0;
    out->is_mine = flight->is_mine;
    out->is_predicted = flight->has_guess && !flight->leg_count;
    for (int axis = 0; axis < 3; axis++)
        out->origin[axis] = has_origin ? first->origin[axis] : out->position[axis];
}

/* The leg to draw, or NULL if it is not in the air. */
static const ecs_leg *leg_at(const ecs_flight *flight, double tick) {
    size_t at = flight->leg_count;
    if ((at || strike_of(flight)) && tick >= flight_end(flight)) return NULL;
    double shown_for = ecs_max(flight->guess.duration, LEAST_GUESS_TICKS);
    if (!at) return flight->has_guess && tick < flight->guess.start + shown_for ? &flight->guess : NULL;
    while (at && flight->legs[at - 1].start > tick) at--;
    return at ? &flight->legs[at - 1] : flight->has_guess ? flight->legs : NULL;
}

size_t ecs_projectiles(ecs_client *client, double now, ecs_projectile *flying, size_t capacity) {
    ecs_flights *flights = &client->flights;
    double shown = ecs_shown_tick(&client->clock, &client->settings, now);
    size_t count = 0, shots = flights->shot_count;
    for (size_t i = 0; i < shots + flights->count && count < capacity; i++) {
        ecs_flight *flight = i < shots ? &flights->shots[i] : &flights->tracks[i - shots];
        double tick = flight_time(flight, shown);
        const ecs_leg *leg = leg_at(flight, tick);
        if (!leg) continue;
        double age = flight->leg_count ? tick - leg->start : ecs_min(tick - leg->start, leg->duration);
        place_on_leg(&flying[count], leg, ecs_max(age, 0), client->settings.tick_rate);
        describe_flight(flights, flight, &flying[count++]);
    }
    return count;
}

static bool take_impact(ecs_flight *flight, double tick, ecs_impact *impact) {
    memset(impact, 0, sizeof *impact);
    for (ecs_flight_hit *hit = flight->hits; hit < flight->hits + flight->hit_count; hit++) {
        if (hit->is_reported || hit->tick > tick) continue;
        for (int axis = 0; axis < 3; axis++) impact->projectile.position[axis] = hit->place[axis];
        impact->hit = ECS_HIT_CHARACTER;
        impact->ended = hit->ends;
        return hit->is_reported = true;
    }
    if (!flight->leg_count || tick < flight_end(flight) || flight->is_over) return false;
    const ecs_leg *last = &flight->legs[flight->leg_count - 1];
    place_on_leg(&impact->projectile, last, last->duration, 0);
    impact->hit = last->ends_at_wall ? ECS_HIT_LEVEL : ECS_HIT_NOTHING;
    impact->ended = flight->is_over = true;
    return !strike_of(flight);
}

size_t ecs_take_impacts(ecs_client *client, double now, ecs_impact *impacts, size_t capacity) {
    ecs_flights *flights = &client->flights;
    double shown = ecs_shown_tick(&client->clock, &client->settings, now);
    size_t count = 0;
    for (ecs_flight *flight = flights->tracks; flight < flights->tracks + flights->count; flight++)
        while (count < capacity && take_impact(flight, flight_time(flight, shown), &impacts[count]))
            describe_flight(flights, flight, &impacts[count++].projectile);
    return count;
}
