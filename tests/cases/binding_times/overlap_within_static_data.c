// options: --entry put --static writer
struct writer { int width, count, *counter; char text[8], title[8], *cursor; };

struct writer standard = { .counter = &standard.count };

void reset(struct writer *writer) { writer->cursor = writer->text; }

int put(const struct writer *writer, int d)
{
    int sum = writer->width + 1; // static: writer->width + 1

    *writer->counter = d;
    *writer->cursor = d;
    sum += writer->count + 1; // dynamic: writer->count + 1
    sum += writer->text[0] + 1; // dynamic: writer->text[0] + 1
    return sum + (writer->title[0] + 1); // static: writer->title[0] + 1
}
