/* A last member of any length may be allocated longer than it is declared. */
#include "checks.h"

struct vector { long count; int *items[2]; };
struct message { long kind; char payload[8]; };
struct flexible { long count; int *items[]; };
static int a, b, c, other;

int main(int count, char **words) {
    struct vector *vector = malloc(sizeof *vector + 8 * sizeof(int *));
    vector->items[count + 4] = &a;
    MAYALIAS(((int **)(vector + 1))[3], &a);

    struct { int *first, *second, *third; } sent = { &c, &c, &b }, received;
    struct message *message = malloc(64);
    memcpy(message->payload, &sent, sizeof sent);
    for (size_t i = 0; i < sizeof sent; i++) ((char *)&received)[i] = message->payload[i];
    MAYALIAS(received.third, &b);

    struct flexible *flexible = malloc(64);
    flexible->items[count] = &c;
    MAYALIAS(flexible->items[1], &c);
    NOALIAS(flexible->items[1], &other);
}
