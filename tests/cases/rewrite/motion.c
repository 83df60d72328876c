/* `moves:` and `stays:` name an expression of their line. */
#include <errno.h>
#include <fenv.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct shape { int width, height; unsigned flags : 3; };
static int out[8], other[8], global = 3;
static volatile int port = 2;
static jmp_buf again;

static int square(int x) { return x * x; }
static int peek(void) { return global; }
static int bump(void) { return global++; }
static void stop_if(int condition) { if (condition) longjmp(again, 1); }

static void must_move(int n, int a, int b, unsigned u, const int *source, struct shape *shape)
{
    int i, j;
    for (i = 0; i < n; i++) out[i] += a * b + i; // moves: a * b
    for (i = 0; i < n; i++) out[i] += a / b; // moves: a / b
    for (i = 0; i < n - 1; i++) out[i]++; // moves: n - 1
    for (i = 0; i < n; i++) out[i] += *source; // moves: *source
    for (i = 0; i < n; i++) out[i] += shape->width * shape->height; // moves: shape->width * shape->height
    for (i = 0; i < n; i++) out[i] += i - shape->flags < 0; // moves: shape->flags
    for (i = 0; i < n; i++) out[i] += square(a); // moves: square(a)
    for (i = 0; i < n; i++) out[i] += peek(); // moves: peek()
    for (i = 0; i < n; i++) if (i & 1) out[i] += u * 3 >> 1; // moves: u * 3 >> 1
    for (i = 0; i < n; i++) printf("%d\n", a - b); // moves: a - b
    for (int k = 0, top = a; k < n; k++) out[k] += top + 1; // moves: top + 1
    for (i = 0; i < n; i++)
        for (j = 0; j < n; j++) out[j] += (u ^ 5) * i; // moves: u ^ 5
    i = 0;
    do out[i] += a + 7; while (++i < 2); // moves: a + 7
}

static void must_stay(int n, int a, int zero, int *alias, int *null)
{
    int i, seen = 1, *through = &seen;
    for (i = 0; i < n; i++) out[i] += *alias; // stays: *alias
    for (i = 0; i < n; i++) { out[i] += a * 2; a++; } // stays: a * 2
    for (i = 0; i < n; i++) { out[i] += seen * 2; ++*through; } // stays: seen * 2
    for (i = 0; i < n; i++) { out[i] += global * 2; bump(); } // stays: global * 2
    for (i = 0; i < n; i++) { out[i] += peek(); global++; } // stays: peek()
    for (i = 0; i < n; i++) out[i] += bump(); // stays: bump()
    for (i = 0; i < n; i++) out[i] += port * 2; // stays: port * 2
    for (i = 0; i < n; i++) if (zero) out[i] += a / zero; // stays: a / zero
    for (i = 0; i < n; i++) out[i] += null && *null; // stays: *null
    for (i = 0; i < n; i++) { if (!zero) break; out[i] += a % zero; } // stays: a % zero
    for (i = 0; i < n; i++) { int local = i; out[i] += local * 2; } // stays: local * 2
    for (i = 0; i < n; i++) { static int kept = 4; out[i] += kept * 2; } // stays: kept * 2
    for (i = 0; i < n; i++) free(malloc(a));  // stays: malloc(a)
    if (zero == 0) goto inside;
    while (i < n) { inside: out[0] += n ^ 3; } // stays: n ^ 3
    for (i = 0; i < n; i++) { stop_if(!zero); out[i] += n / zero; } // stays: n / zero
}

extern int missing __attribute__((weak));
int exported = 1;

static void library(char *text, double top, double bottom)
{
    size_t i;
    for (i = 0; i < strlen(text); i++) out[i] += text[i]; // moves: strlen(text)
    for (i = 0; i < strlen(text); i++) text[2] = 0; // stays: strlen(text)
    errno = 0;
    for (i = 0; i < 2; i++) { out[i] += errno + 1; strtol("99999999999999999999999", 0, 10); } // stays: errno + 1
    for (i = 0; i < 2; i++) { printf("%a\n", top / bottom); fesetround(FE_UPWARD); } // stays: top / bottom
    for (i = 0; i < 2; i++) if (&missing) out[i] += missing ^ 1; // stays: missing ^ 1
}

void never_called(int n, int *to, int *from)
{
    for (int i = 0; i < n; i++) to[i] = *from; // stays: *from
    for (int i = 0; i < n; i++) to[i] = exported * 2; // stays: exported * 2
}

int main(void)
{
    struct shape shape = {2, 3, 5};
    must_move(0, 1, 0, 1, NULL, NULL);
    must_move(4, 7, 2, 9, other, &shape);
    library((char[]){"text"}, 1, 3);
    if (!setjmp(again))
        must_stay(4, 5, 0, out + 1, NULL);
    for (int i = 0; i < 8; i++)
        printf("%d\n", out[i]);
    return 0;
}
