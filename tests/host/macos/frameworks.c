/* A stand-in for IOKit, CoreFoundation and IOReport, called through the real C ABI.
 *
 * It aborts on a wrong size, offset, selector, type of object or count of references. The Mac that
 * it plays is read at each call from the file $STAND_IN_MAC, a line each of KIND|NAME|TYPE|VALUE.
 */
#include <assert.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST = 64, UTF8 = 0x08000100, ITERATOR = 700, CONNECTION = 800, NOT_FOUND = 0x84 };
uint32_t mach_task_self_ = 515;

typedef struct { char kind[16], name[48], type[8], value[32]; } Line;

static int lines_of(const char *kind, Line *found) {
    FILE *file = fopen(getenv("STAND_IN_MAC"), "r");
    int count = 0;
    for (Line l; fscanf(file, " %15[^|]|%47[^|]|%7[^|]|%31s", l.kind, l.name, l.type, l.value) == 4;)
        if (!strcmp(l.kind, kind)) found[count++] = l;
    fclose(file);
    return count;
}

static void strike(const char *interface) {
    Line faults[MOST];
    if (!lines_of("fault", faults) || strcmp(faults->name, interface)) return;
    if (!strcmp(faults->value, "hang")) pause();
    _exit(139);
}

/* CoreFoundation. Objects lie in the library's own pages, so a pointer cut to 32 bits is caught. */

typedef enum { RELEASED, STRING, DICTIONARY, ARRAY, DATA, CHANNEL, SUBSCRIPTION, MATCHING } Kind;
typedef struct Object {
    Kind kind;
    char text[48]; /* a string's own, a dictionary's one key, or what else names it */
    bool is_mutable;
    int64_t number;
    long count;
    struct Object *items[MOST], *name, *unit, *value;
    uint32_t words[MOST];
} Object;
static Object pool[1024], *sample;
static int used, used_before_sample;

static Object *make(Kind kind, const char *text) {
    assert(used < 1024);
    Object *object = memset(&pool[used++], 0, sizeof(Object));
    object->kind = kind;
    strcpy(object->text, text);
    return object;
}

static Object *as(Kind kind, Object *object) {
    assert(object >= pool && object < pool + used && object->kind == kind);
    return object;
}

Object *CFStringCreateWithCString(void *allocator, const char *text, uint32_t encoding) {
    assert(!allocator && encoding == UTF8 && !sample);
    return make(STRING, text);
}

bool CFStringGetCString(Object *string, char *buffer, long size, uint32_t encoding) {
    assert(encoding == UTF8);
    memset(buffer, 0, size);
    return snprintf(buffer, size, "%s", as(STRING, string)->text) < size;
}

Object *CFDictionaryGetValue(Object *dictionary, Object *key) {
    return strcmp(as(DICTIONARY, dictionary)->text, as(STRING, key)->text) ? NULL : dictionary->value;
}

Object *CFDictionaryCreateMutableCopy(void *allocator, long capacity, Object *dictionary) {
    assert(!allocator && !capacity);
    Object *copy = make(DICTIONARY, "");
    *copy = *as(DICTIONARY, dictionary);
    copy->is_mutable = true;
    return copy;
}

long CFArrayGetCount(Object *array) { return as(ARRAY, array)->count; }
long CFDataGetLength(Object *data) { return as(DATA, data)->count; }
void *CFDataGetBytePtr(Object *data) { return as(DATA, data)->words; }

Object *CFArrayGetValueAtIndex(Object *array, long index) {
    assert(index >= 0 && index < as(ARRAY, array)->count);
    return array->items[index];
}

void CFRelease(Object *object) {
    assert(object && object == sample); /* what a Get function returned is not ours to release */
    sample = NULL;
    used = used_before_sample;
}

/* The registry. An entry is its place in this list, from 1. */

static const char *NAMES[] = {"", "AppleSMCOther", "AppleSMCKeysEndpoint", "uart0", "pmgr"};
static uint32_t next_entry, last_entry;

Object *IOServiceMatching(const char *name) { return make(MATCHING, name); }

int IOServiceGetMatchingServices(uint32_t port, Object *matching, uint32_t *iterator) {
    Line keys[MOST];
    bool is_smc = !strcmp(as(MATCHING, matching)->text, "AppleSMC");
    assert(!port && (is_smc || !strcmp(matching->text, "AppleARMIODevice")));
    matching->kind = RELEASED; /* this call consumes it */
    next_entry = is_smc ? 1 : 3;
    last_entry = next_entry + 1;
    *iterator = lines_of(is_smc ? "key" : "hertz", keys) ? ITERATOR : 0;
    return 0;
}

uint32_t IOIteratorNext(uint32_t iterator) {
    assert(iterator == ITERATOR);
    return next_entry <= last_entry ? next_entry++ : 0;
}

int IORegistryEntryGetName(uint32_t entry, char name[128]) {
    strncpy(name, NAMES[entry], 128);
    return 0;
}

int IORegistryEntryCreateCFProperties(uint32_t entry, Object **out, void *allocator, uint32_t flags) {
    assert(!strcmp(NAMES[entry], "pmgr") && !allocator && !flags);
    Line clocks[MOST];
    Object *data = make(DATA, "");
    for (int i = 0, count = lines_of("hertz", clocks); i < count; i++, data->count += 8) {
        data->words[2 * i] = atoll(clocks[i].value);
        data->words[2 * i + 1] = 600 + i; /* millivolts */
    }
    (*out = make(DICTIONARY, "voltage-states9"))->value = data;
    return 0;
}

/* The SMC. The compiler lays this struct out, and not our own arithmetic. */

typedef struct {
    uint32_t key;
    struct { uint8_t major, minor, build, reserved; uint16_t release; } version;
    struct { uint16_t version, length; uint32_t cpu, gpu, memory; } limits;
    struct { uint32_t size, type; uint8_t attributes; } info;
    uint8_t result, status, command;
    uint32_t index;
    uint8_t bytes[32];
} Message;
_Static_assert(sizeof(Message) == 80 && offsetof(Message, bytes) == 48, "SMCKeyData_t");

static uint32_t code(const char *s) { return s[0] << 24 | s[1] << 16 | s[2] << 8 | s[3]; }

int IOServiceOpen(uint32_t entry, uint32_t task, uint32_t type, uint32_t *connection) {
    assert(!strcmp(NAMES[entry], "AppleSMCKeysEndpoint") && task == mach_task_self_ && !type);
    *connection = CONNECTION;
    return 0;
}

int IOConnectCallStructMethod(uint32_t connection, uint32_t selector, const Message *in,
                              size_t in_size, Message *out, size_t *out_size) {
    assert(connection == CONNECTION && selector == 2);
    assert(in_size == sizeof(Message) && *out_size == sizeof(Message));
    assert(in->command == 5 || in->command == 8 || in->command == 9); /* 6 would write */
    Message rest, blank;
    memcpy(&rest, in, sizeof rest);
    memset(&blank, 0, sizeof blank);
    rest.key = rest.info.size = rest.command = rest.index = 0;
    assert(!memcmp(&rest, &blank, sizeof blank));
    strike("SMC");

    Line keys[MOST], *key = NULL;
    uint32_t count = lines_of("key", keys);
    memset(out, 0xEE, sizeof(Message)); /* so that a field read at the wrong place is nonsense */
    out->result = 0;
    for (uint32_t i = 0; i < count; i++)
        if (in->command == 8 ? i == in->index : code(keys[i].name) == in->key) key = &keys[i];
    if (in->command == 5 && in->key == code("#KEY")) {
        assert(in->info.size == 4);
        memcpy(out->bytes, (uint8_t[]){0, 0, 0, count}, 4); /* big-endian, unlike a float */
    } else if (!key || (in->command == 5 && !strcmp(key->value, "refused"))) {
        out->result = NOT_FOUND;
    } else if (in->command == 8) {
        out->key = code(key->name);
    } else if (in->command == 9) {
        out->info.type = code(key->type);
        out->info.size = strcmp(key->type, "sp78") ? 4 : 2;
    } else {
        assert(in->info.size == 4 && !strcmp(key->type, "flt "));
        memcpy(out->bytes, &(float){atof(key->value)}, 4);
    }
    return 0;
}

/* IOReport. */

static Object *channels_of(bool is_energy) {
    Line lines[MOST];
    int count = lines_of(is_energy ? "energy" : "state", lines);
    Object *dictionary = make(DICTIONARY, "IOReportChannels"), *array = make(ARRAY, ""), *list = array;
    dictionary->value = array;
    dictionary->number = is_energy;
    if (!is_energy && count) {
        list = array->items[array->count++] = make(CHANNEL, "states");
        list->name = make(STRING, "GPUPH");
    }
    for (int i = 0; i < count; i++) {
        Object *item = list->items[list->count++] = make(CHANNEL, lines[i].type);
        item->name = make(STRING, lines[i].name);
        item->unit = strcmp(lines[i].type, "none") ? make(STRING, lines[i].type) : NULL;
        item->number = atoll(lines[i].value);
    }
    return dictionary;
}

Object *IOReportCopyChannelsInGroup(Object *group, Object *sub, uint64_t a, uint64_t b, uint64_t c) {
    bool is_energy = !strcmp(as(STRING, group)->text, "Energy Model");
    assert(!(a | b | c));
    assert(is_energy ? !sub : !strcmp(group->text, "GPU Stats") &&
                              !strcmp(as(STRING, sub)->text, "GPU Performance States"));
    Object *found = channels_of(is_energy);
    return found->value->count ? found : NULL;
}

Object *IOReportCreateSubscription(void *a, Object *wanted, Object **got, uint64_t b, void *c) {
    assert(!a && !b && !c && as(DICTIONARY, wanted)->is_mutable);
    Object *subscription = make(SUBSCRIPTION, "");
    return subscription->value = *got = wanted, subscription;
}

Object *IOReportCreateSamples(Object *subscription, Object *channels, void *unused) {
    assert(as(SUBSCRIPTION, subscription)->value == channels && !unused);
    assert(!sample); /* the last one was never released */
    strike("IOReport");
    used_before_sample = used;
    return sample = channels_of(channels->number);
}

Object *IOReportChannelGetChannelName(Object *channel) { return as(CHANNEL, channel)->name; }
Object *IOReportChannelGetUnitLabel(Object *channel) { return as(CHANNEL, channel)->unit; }

int64_t IOReportSimpleGetIntegerValue(Object *channel, int32_t index) {
    assert(!index && strchr(as(CHANNEL, channel)->text, 'J'));
    return channel->number;
}

int32_t IOReportStateGetCount(Object *channel) {
    assert(!strcmp(as(CHANNEL, channel)->text, "states"));
    return channel->count;
}

static Object *state(Object *channel, int32_t index) {
    assert(index >= 0 && index < IOReportStateGetCount(channel));
    return channel->items[index];
}

Object *IOReportStateGetNameForIndex(Object *channel, int32_t i) { return state(channel, i)->name; }
int64_t IOReportStateGetResidency(Object *channel, int32_t i) { return state(channel, i)->number; }
