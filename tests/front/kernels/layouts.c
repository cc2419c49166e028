// Structs, unions, bit-fields and packed data have gcc's layout, and are copied and initialised whole.
// call: layouts
// args: n:i32=200 x:u32[200]=0..4294967295 raw:u8[200,16]=0..255 y:i64[200,16]
#include <stdalign.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct flags {
    unsigned kind : 3;
    int delta : 7;
    bool on : 1;
    unsigned : 0;
    unsigned wide : 30;
    unsigned straddles : 5;
    long big : 40;
    char tail;
};

struct __attribute__((packed)) header {
    uint8_t tag;
    uint32_t length;
    int16_t pair[2];
    float gain;
    unsigned low : 4, high : 12;
};

#pragma pack(push, 2)
typedef struct {
    char a;
    double b;
    int c : 20, d : 20;
} squeezed;
#pragma pack(pop)

typedef struct node node;
struct list {
    node *head;
    int count;
};
struct node {
    struct list owner;
    union {
        struct {
            short lo, hi;
        };
        uint32_t both;
    };
    alignas(32) char aligned;
    float rest[];
};

enum __attribute__((packed)) small { A = 1, B = 200 };
enum large { HUGE_ONE = 0x100000000, NEXT };
typedef struct {
    const uint32_t *data;
    int stride;
} view;
typedef struct {
    double m[5][5];
    char name[3];
} matrix;

static const struct flags presets[] = {{5, -3, true, 123456, 17, -5000000000, 'z'}, [2] = {.big = 1, .delta = 63}};

static uint32_t at(view v, int i)
{
    return v.data[i * v.stride];
}

static matrix scaled(matrix a, double by)
{
    for (int i = 0; i < 5; i++)
        a.m[i][i] *= by;
    if (by < 2)
        return (matrix){.name = "id", .m = {[1][1] = 4, 5}};
    return a;
}

void layouts(int n, const uint32_t x[n], uint8_t raw[n][16], int64_t y[n][16])
{
#pragma omp parallel for
    for (int i = 0; i < n; i++) {
        const uint32_t v = x[i];
        struct flags f = {.kind = v, .delta = v >> 3, .on = v & 64, .wide = v, .big = (long)v << 9}, g = presets[v % 3];
        f.straddles = v >> 20;
        y[i][0] = f.kind - 4 + f.delta * 10 + f.on * 1000 + (f.wide - 5 < 0) + f.straddles * 10000 + f.big;
        y[i][1] = (f.delta = v) + (f.kind += 7) * 1000 + f.straddles++ * 10000;
        y[i][2] = g.kind + g.delta + g.on + g.wide + g.straddles + g.big + g.tail + f.straddles;

        struct header *h = (struct header *)raw[i], copy = *h;
        y[i][3] = h->length + h->pair[v & 1] + copy.high * 16 + copy.low;
        h->gain = v % 100;
        h->pair[1] -= 300;
        h->high = v;
        y[i][4] = h->gain * 2 + *(uint16_t *)(raw[i] + 1);

        squeezed s = {1, 2.5, v, -7};
        y[i][5] = sizeof s + 100 * offsetof(squeezed, b) + 10000 * alignof(squeezed) + s.c + s.d + s.b * 2;
        y[i][6] = sizeof(struct flags) + 100 * sizeof(struct header) + 10000 * sizeof(node) + 1000000 * offsetof(node, hi);
        y[i][7] = sizeof(enum small) + 10 * sizeof(enum large) + NEXT + offsetof(matrix, m[v % 5][2]) + ((enum small)v > -1);

        node k = {.both = v};
        k.owner.head = &k;
        k.owner.head->lo++;
        y[i][8] = k.hi + k.both;
        y[i][9] = at((view){x, 2}, i / 2) + at((view){.data = &v}, 9);

        matrix a = {{{1, 2}, 3, 4, [3] = {[3] = v % 50}}, "abc"}, b = scaled(a, v % 4), both[2] = {b, a};
        both[1] = v & 4 ? a : scaled(b, 3);
        y[i][10] = a.m[3][3] + 100 * b.m[3][3] + b.m[1][2] + both[1].m[1][1] + both[0].name[2] + scaled(a, 2).m[0][0];

        int ranges[40] = {[2 ... 30] = 7, [10] = v % 9, 3}, table[] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16,
            17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32, 33, 34};
        table[v % 34] = 0;
        y[i][11] = ranges[v % 40] + table[v / 7 % 34] + sizeof table;

        union { float f; uint32_t u; uint8_t b[6]; } u = {.b = {1, 2, 3, 4, 5}}, w = u;
        w.f = v;
        y[i][12] = w.u + u.u + u.b[5];

        char text[8] = "a\tb\x41\101", words[][4] = {"one", {"two"}, {'x'}};
        y[i][13] = text[v % 8] + words[v % 3][v / 3 % 4] + strlen(words[v % 3]) + "\u00e9z"[v % 4] + L"é€"[v % 3];
        y[i][14] = (memcmp(words[0], words[v % 3], 4) < 0) + 2 * (strcmp(words[v % 3], "two") == 0);
        int *chosen = v & 1 ? (int[]){1, v} : (int[3]){4};
        y[i][15] = chosen[1] + chosen[0];
    }
}
