// options: --entry shift --static count=1
// A returned struct is a snapshot, so it may be stored over a part of the object that it was read from.
struct block { unsigned char bytes[256]; };

static __attribute__((noinline)) struct block read_block(const struct block *from) { return *from; }

int shift(int count, struct block *to, const struct block *from)
{
    *to = read_block(from);
    return count;
}

#ifdef DRIVER
SPECIALIZED(int, shift, (struct block *to, const struct block *from), (1, to, from))
int main(void)
{
    union { struct block low; struct { int pad; struct block high; }; } both;
    for (int i = 0; i < 256; i++)
        both.low.bytes[i] = i;
    shift_spec(&both.high, &both.low);
    for (int i = 0; i < 256; i++)
        printf("%d ", both.high.bytes[i]);
}
#endif
