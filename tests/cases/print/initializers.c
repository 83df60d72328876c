/* Initial data comes back as typed initializers with the same bytes. */
#include <stdio.h>
#include <wchar.h>

struct bits { unsigned low : 3; int : 5; int negative : 7; _Bool flag : 1; unsigned long long wide : 40; };
union mixed { char letter; double real; const char *text; struct { short x, y; }; };
struct node { struct node *next; const char *name; int (*print)(const char *); };
struct __attribute__((packed)) tight { char tag; int *address; short rest[2]; };
struct flexible { int length; short items[]; };

static struct bits bits = { 5, -3, 1, 0xfedcba9876 };
static union mixed mixed[] = { { .real = 0.1 }, { .text = &"?\?/quoted \"\\\n"[1] }, { .y = -2 }, { 'a' } };
extern struct node last;
static struct node first = { &last, "first", puts };
struct node last = { &first, "\001" "2\377", 0 };
static int sparse[1000] = { [3] = 1, [900] = -2147483647 - 1 };
static struct tight tight = { 't', &sparse[900], { 0, 9 } };
static struct flexible flexible = { 3, { 4, 0, 0 } };
static char exact[3] = "abc", padded[8] = "a\0b", grid[2][3] = { "x", "yz" };
static int *past_end = sparse + 1000, *anonymous = (int[]){ 1, 2 };
static long as_number = (long)&sparse[2];
static char *inside = (char *)&first + 1;
static const wchar_t *wide = L"\x3bb" L"a";
static double reals[] = { 0.1, -0.0, 1e300, 5e-324, 1.0 / 3, __builtin_inf(), -__builtin_inf(), __builtin_nan("") };
static float singles[] = { 0.1f, 16777216.0f, __builtin_nanf("") };
static long double longs[] = { 0.1L, 1e4000L, -3.0L };
static _Complex double complex_number = 1.5 - 2.0i;
static unsigned __int128 huge = (unsigned __int128)0x0123456789abcdef << 60;
static __int128 negative_huge = -((__int128)1 << 100);
static unsigned long long extremes[] = { -1ull, 1ull << 63, 0xffffffff };

static void dump(const void *object, size_t size) {
    for (const unsigned char *byte = object; size--; byte++) printf("%02x", *byte);
    putchar('\n');
}
#define DUMP(object) dump(&(object), sizeof(object))

static int dispatch(int which) {
    static const void *const labels[] = { &&zero, &&one };
    static const int offsets[] = { &&zero - &&zero, &&one - &&zero };
    goto *(which < 2 ? labels[which] : &&zero + offsets[which - 2]);
zero:
    return 10;
one:
    return 11;
}

int main(void) {
    DUMP(bits), DUMP(mixed[0]), DUMP(mixed[2]), DUMP(mixed[3]), DUMP(exact), DUMP(padded), DUMP(grid), DUMP(reals);
    DUMP(singles), DUMP(complex_number), DUMP(huge), DUMP(negative_huge), DUMP(extremes);
    dump(flexible.items, 6), dump(last.name, 4), dump(wide, 12);
    first.next->next->print(mixed[1].text);
    printf("%d %d %d %d\n", *tight.address, tight.rest[1], (int)(past_end - sparse), anonymous[1]);
    printf("%d %d\n", (int)((int *)as_number - sparse), (int)(inside - (char *)&first));
    printf("%La %La %La\n", longs[0], longs[1], longs[2]);
    printf("%d %d\n", dispatch(1), dispatch(2));
    return 0;
}
