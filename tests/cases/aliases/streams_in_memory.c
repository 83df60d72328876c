/* A stream writes to the program's memory, and an exit handler gets an argument. */
#include "checks.h"

static int a;

static void finish(int status, void *argument) { MAYALIAS(argument, &a); }

int main(void) {
    char *text, buffer[16], *line = malloc(64), *same = line;
    size_t size, room = 64;
    int *pointer = &a;
    FILE *stream = open_memstream(&text, &size);
    fwrite(&pointer, sizeof pointer, 1, stream);
    fclose(stream);
    MAYALIAS(*(int **)text, &a);
    strcpy(buffer, "line\n");
    stream = fmemopen(buffer, 5, "r");
    if (getline(&line, &room, stream) < 0) return 1;
    MAYALIAS(line, same);
    on_exit(finish, &a);
}
