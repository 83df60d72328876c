// options: --entry encode --static type
#include <stddef.h>
#include <string.h>

struct field { size_t offset; const struct type *type; };
struct type { enum { NUMBER, RECORD, LIST } kind; size_t size, field_count; const struct field *fields; };
struct list { size_t length; const char *items; };

char *encode(const struct type *type, const char *value, char *out) // keys: f (counter), type (selector)
{
    const struct list *list = (const struct list *)value;

    switch (type->kind) { // static: type->kind
    case NUMBER:
        memcpy(out, value, type->size);
        return out + type->size;
    case RECORD:
        for (size_t f = 0; f < type->field_count; f++)
            out = encode(type->fields[f].type, value + type->fields[f].offset, out);
        return out;
    default:
        for (size_t i = 0; i < list->length; i++) // dynamic: i++
            out = encode(type->fields[0].type, list->items + i * type->size, out);
        return out;
    }
}
