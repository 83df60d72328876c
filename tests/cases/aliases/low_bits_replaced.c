/* A narrow store replaces the low bits of a stored address, which moves it within its object. */
#include "checks.h"

static _Alignas(256) struct page { void *owner; void *cells[8]; } page;

int main(void) {
    int owner;
    page.owner = &owner;
    union { void *address; struct { unsigned offset : 8; }; } cursor = { &page.cells[3] };
    cursor.offset = 0;
    MAYALIAS(((struct page *)cursor.address)->owner, &owner);
}
