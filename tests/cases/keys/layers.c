// options: --entry infer --static layers --static count
struct layer { int inputs, outputs, is_clamped; const float *weights; };

float infer(const struct layer *layers, int count, const float *sample)
{
    float buffers[2][32];
    const float *in = sample;

    for (int l = 0; l < count; l++) {
        const float *weight = layers[l].weights;
        float *out = buffers[l & 1];

        for (int o = 0; o < layers[l].outputs; o++) {
            float sum = 0;

            for (int i = 0; i < layers[l].inputs; i++)
                sum += *weight++ * in[i]; // static: *weight++
            out[o] = layers[l].is_clamped && sum < 0 ? 0 : sum;
        }
        in = out;
    }
    return in[0];
}
