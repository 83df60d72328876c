/* What a generated file and the run-time library know of each other. This comes before the user's own file, so it
 * includes nothing and declares only names that start with `pefacts_`. */
#ifndef PEFACTS_LIBRARY_H
#define PEFACTS_LIBRARY_H

/* Tells the function that adapts a signature which version was called. It is a stack, because a signal handler may
 * call another version in between. */
struct pefacts_calls {
    volatile unsigned pefacts_depth;
    void *volatile pefacts_code[8];
};

struct pefacts_specializer {
    void *pefacts_state;
    const char *pefacts_image;
    __SIZE_TYPE__ pefacts_image_size;
    const volatile void *const *pefacts_addresses;
    /* Both null if no signature needs adapting. */
    void (*pefacts_adapter)(void);
    struct pefacts_calls *(*pefacts_find_calls)(void);
};

void *pefacts_specialize(struct pefacts_specializer *, const volatile void *const *);
char *pefacts_source(struct pefacts_specializer *, const volatile void *const *);
const char *pefacts_why(struct pefacts_specializer *, void *);
void pefacts_release(struct pefacts_specializer *, void *);
void pefacts_cache(struct pefacts_specializer *, __SIZE_TYPE__);

#endif
