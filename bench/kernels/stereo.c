// Robot vision: depth from two cameras, by matching 5 x 5 patches. Bytes, flat subscripts and a search for the least.
// call: match
// args: width:i32=320 height:i32=240 left:u8[76800]=0..255 right:u8[76800]=0..255 shift:u8[76800]
// args: width:i32=45 height:i32=9 left:u8[405]=0..255 right:u8[405]=0..255 shift:u8[405]
// bind: width,height
#include <stdint.h>
#include <stdlib.h>

enum { REACH = 2, SHIFTS = 32 };

void match(int width, int height, const uint8_t *restrict left, const uint8_t *restrict right, uint8_t *restrict shift)
{
#pragma omp parallel for schedule(static)
    for (int y = REACH; y < height - REACH; ++y) {
        for (int x = REACH + SHIFTS; x < width - REACH; ++x) {
            int least = 1 << 30, found = 0;
            for (int d = 0; d < SHIFTS; ++d) {
                int cost = 0;
                for (int v = -REACH; v <= REACH; ++v)
                    for (int u = -REACH; u <= REACH; ++u)
                        cost += abs(left[(y + v) * width + x + u] - right[(y + v) * width + x + u - d]);
                if (cost < least) {
                    least = cost;
                    found = d;
                }
            }
            shift[y * width + x] = (uint8_t)found;
        }
    }
}
