// options: --entry put --static writer
struct writer { int width; char *cursor; };

static const int margins[] = { 1, 2 };

int put(const struct writer *writer, int d)
{
    *writer->cursor = d;
    d += margins[1] + 1; // static: margins[1] + 1
    return d + (writer->width + 1); // dynamic: writer->width + 1
}
