// options: --entry put --static writer
struct circle { float radius; short x; };
struct box { short width, height, depth; };
struct writer { int count, *counter; const char *title; long limit; union { struct circle circle; struct box box; }; };

int put(struct writer *writer, int d)
{
    int sum = writer->limit + 1; // static: writer->limit + 1

    *writer->counter = d;
    writer->circle.radius = d;
    sum += writer->count + 1; // dynamic: writer->count + 1
    sum += writer->box.height + 1; // dynamic: writer->box.height + 1
    sum += writer->box.depth + 1; // static: writer->box.depth + 1
    return sum + (writer->title[0] + 1); // dynamic: writer->title[0] + 1
}
