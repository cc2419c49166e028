// A mixing desk: a chain of biquad filters on each channel, in place. Each sample waits for the one before.
// call: equalise
// args: channels:i32=256 frames:i32=128 bands:i32=8 taps:f32[256,8,5]=-0.4..0.4 memory:f32[256,8,2] audio:f32[128,256]
// args: channels:i32=3 frames:i32=17 bands:i32=2 taps:f32[3,2,5]=-0.4..0.4 memory:f32[3,2,2] audio:f32[17,3]
// bind: channels,bands,taps,memory
// calls: 3
void equalise(int channels, int frames, int bands, const float taps[channels][bands][5],
              float memory[channels][bands][2], float audio[frames][channels])
{
#pragma omp parallel for
    for (int c = 0; c < channels; c++)
        for (int b = 0; b < bands; b++) {
            const float *k = taps[c][b];
            float first = memory[c][b][0], second = memory[c][b][1];
            for (int t = 0; t < frames; t++) {
                const float in = audio[t][c], out = k[0] * in + first;
                first = k[1] * in - k[3] * out + second;
                second = k[2] * in - k[4] * out;
                audio[t][c] = in + out;
            }
            memory[c][b][0] = first;
            memory[c][b][1] = second;
        }
}
