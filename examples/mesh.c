// Builds the index buffer of a triangle mesh: corners with equal coordinates share one vertex.
// docs/tutorial.md profiles it and makes it faster.
#include <stdint.h>
#include <stdio.h>

enum { GRID_SIZE = 500, CORNER_COUNT = 6 * GRID_SIZE * GRID_SIZE, BUCKET_COUNT = 1 << 18 };

struct point {
    uint32_t x, y;
};

struct vertex {
    struct point position;
    struct vertex *next;
};

static struct point corners[CORNER_COUNT];
static struct vertex vertices[CORNER_COUNT], *buckets[BUCKET_COUNT];
static uint32_t indices[CORNER_COUNT], vertex_count;

static uint32_t hash_point(struct point point) {
    return point.x ^ point.y;
}

// Returns the index of the vertex at `position`, and adds that vertex if it is new.
static uint32_t intern_vertex(struct point position) {
    struct vertex **bucket = &buckets[hash_point(position) % BUCKET_COUNT];
    for (struct vertex *vertex = *bucket; vertex; vertex = vertex->next)
        if (vertex->position.x == position.x && vertex->position.y == position.y)
            return (uint32_t)(vertex - vertices);
    vertices[vertex_count] = (struct vertex){position, *bucket};
    *bucket = &vertices[vertex_count];
    return vertex_count++;
}

// Fills `corners` with two triangles for each cell of a square grid.
static void generate_triangles(void) {
    static const struct point offsets[6] = {{0, 0}, {1, 0}, {0, 1}, {1, 0}, {1, 1}, {0, 1}};
    for (uint32_t i = 0; i < CORNER_COUNT; i++) {
        uint32_t cell = i / 6;
        corners[i] = (struct point){cell % GRID_SIZE + offsets[i % 6].x, cell / GRID_SIZE + offsets[i % 6].y};
    }
}

int main(void) {
    generate_triangles();
    for (uint32_t i = 0; i < CORNER_COUNT; i++)
        indices[i] = intern_vertex(corners[i]);

    uint32_t checksum = 0;
    for (uint32_t i = 0; i < CORNER_COUNT; i++)
        checksum = checksum * 31 + indices[i];
    printf("%u vertices, checksum %08x\n", vertex_count, checksum);
    return 0;
}
