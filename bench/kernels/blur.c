// Machine vision: a 5 x 5 filter over a camera frame, with clamped edges.
// call: blur
// args: height:i32=240 width:i32=320 weight:i32[25]=0..10 in:u8[76800]=0..255 out:u8[76800]
// bind: height,width,weight
static int clamp(int v, int low, int high)
{
    if (v < low)
        return low;
    return v > high ? high : v;
}

void blur(int height, int width, const int *weight, const unsigned char *in, unsigned char *out)
{
    #pragma omp parallel for collapse(2)
    for (int y = 0; y < height; y++)
        for (int x = 0; x < width; x++) {
            int sum = 0;
            for (int dy = -2; dy <= 2; dy++)
                for (int dx = -2; dx <= 2; dx++)
                    sum += weight[(dy + 2) * 5 + dx + 2] *
                           in[clamp(y + dy, 0, height - 1) * width + clamp(x + dx, 0, width - 1)];
            out[y * width + x] = sum >> 8;
        }
}
