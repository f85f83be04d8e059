/* The walk with triggering and social urns with fixed buffers, as one would write them by hand.
 *
 *   published walk|social RHO NU NU2 DRAWS SEED    prints CPU seconds, distinct nodes, distinct links
 *
 * A node's balls are in a Fenwick tree. One hash table, on unordered pairs, says where each of two
 * nodes is in the other's tree. The history is kept in memory.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

typedef struct { int64_t partial; int name, crossed; } Row;
typedef struct { Row *rows; int64_t balls; int length, capacity; } Tree; /* rows count from 1 */
typedef struct { Tree tree; int children, rank, partners, drawn; } Node;
typedef struct { int low, high, row[2]; } Pair; /* free while `high` is 0 */

static Node *nodes;
static Pair *pairs;
static Tree active; /* the nodes that have children; in social urns, with all their balls */
static int node_count, node_capacity, pair_bits, social, fan;
static size_t pair_count;
static uint64_t seed;

static inline int64_t random_below(int64_t n) { /* wyrand */
    __uint128_t product = (__uint128_t)(seed += 0xa0761d6478bd642f) * (seed ^ 0xe7037ed1a0b428db);
    return (__uint128_t)((uint64_t)(product >> 64) ^ (uint64_t)product) * n >> 64;
}

static int push(Tree *tree, int name) {
    int row = ++tree->length;
    if (row > tree->capacity) {
        int old = tree->capacity;
        tree->capacity = old ? 2 * old : 1;
        tree->rows = realloc(tree->rows, (tree->capacity + 1) * sizeof(Row));
        while (++old < tree->capacity) tree->rows[old].partial = 0;
        tree->rows[tree->capacity].partial = tree->balls;
    }
    tree->rows[row].name = name;
    tree->rows[row].crossed = 0;
    return row;
}

static inline void gain(Tree *tree, int row, int64_t balls) {
    tree->balls += balls;
    for (; row <= tree->capacity; row += row & -row) tree->rows[row].partial += balls;
}

static inline int choose(const Tree *tree) {
    int64_t point = random_below(tree->balls);
    int row = 0;
    for (int half = tree->capacity >> 1; half; half >>= 1) {
        int64_t left = tree->rows[row + half].partial;
        if (point >= left) point -= left, row += half;
    }
    return row + 1;
}

static inline Pair *search(int a, int b) {
    int low = a < b ? a : b, high = a ^ b ^ low;
    uint64_t hash = ((uint64_t)low * 0x9e3779b97f4a7c15 ^ high) * 0xd6e8feb86659fd93;
    for (size_t at = hash >> (64 - pair_bits);; at = (at + 1) & (((size_t)1 << pair_bits) - 1))
        if (!pairs[at].high || (pairs[at].high == high && pairs[at].low == low)) return pairs + at;
}

static void double_pairs(void) {
    Pair *before = pairs;
    size_t size = (size_t)1 << pair_bits++;
    pairs = calloc(2 * size, sizeof(Pair));
    for (size_t at = 0; before && at < size; at++)
        if (before[at].high) *search(before[at].low, before[at].high) = before[at];
    free(before);
}

/* Give a node balls of a name. Returns their row. */
static inline int give(int node, int name, int64_t balls) {
    if (pair_count >> (pair_bits - 1)) double_pairs();
    Pair *pair = search(node, name);
    if (!pair->high) {
        pair->low = node < name ? node : name, pair->high = node < name ? name : node;
        pair_count++;
    }
    int *row = pair->row + (node > name);
    if (!*row) *row = push(&nodes[node].tree, name);
    gain(&nodes[node].tree, *row, balls);
    if (social) gain(&active, nodes[node].rank, balls);
    return *row;
}

static int make_nodes(int how_many) {
    int first = node_count;
    node_count += how_many;
    if (node_count > node_capacity) nodes = realloc(nodes, (node_capacity = 2 * node_count) * sizeof(Node));
    for (int node = first; node < node_count; node++) nodes[node] = (Node){0};
    return first;
}

static void open_children(int node) {
    int first = make_nodes(fan);
    nodes[node].children = first;
    nodes[node].rank = push(&active, node);
    for (int child = first; child < first + fan; child++) {
        give(node, child, 1);
        if (!social) give(child, node, 1);
    }
}

static void pass_names(int from, int to) {
    for (int place = 0; place < fan; place++)
        if (nodes[from].children + place != to) give(to, nodes[from].children + place, 1);
}

static void add_shortcuts(int node, int how_many) {
    if (nodes[node].partners + 1 == active.length) return;
    while (how_many) {
        int other = active.rows[1 + random_below(active.length)].name;
        if (other == node) continue;
        int row = search(node, other)->row[node > other];
        if (row && nodes[node].tree.rows[row].crossed) continue;
        give(node, other, 1);
        give(other, node, 1);
        how_many--;
    }
}

int main(int count, char **words) {
    if (count != 7) return 2;
    social = words[1][0] == 's', fan = atoi(words[3]) + 1, seed = atoll(words[6]);
    int rho = atoi(words[2]), shortcuts = atoi(words[4]), draws = atoi(words[5]);
    int target = 0, distinct = 0, links = 0;

    clock_t start = clock();
    volatile int *sources = malloc(draws * sizeof(int)), *targets = malloc(draws * sizeof(int));
    pair_bits = 9;
    double_pairs();
    make_nodes(1 + social);
    for (int node = 0; node < (social ? 2 : 1 + fan); node++) open_children(node);
    if (social) give(0, 1, 1), give(1, 0, 1);

    for (int draw = 0; draw < draws; draw++) {
        int source = social ? active.rows[choose(&active)].name : target;
        int row = choose(&nodes[source].tree);
        target = nodes[source].tree.rows[row].name;
        if (!nodes[target].children) open_children(target);
        gain(&nodes[source].tree, row, rho);
        if (social) gain(&active, nodes[source].rank, rho);
        int back = give(target, source, rho);
        if (!nodes[source].tree.rows[row].crossed) {
            nodes[source].tree.rows[row].crossed = nodes[target].tree.rows[back].crossed = 1;
            nodes[source].partners++, nodes[target].partners++, links++;
            if (social) pass_names(source, target), pass_names(target, source);
            else add_shortcuts(target, shortcuts);
        }
        distinct += !nodes[target].drawn++;
        sources[draw] = source, targets[draw] = target;
    }
    printf("%g %d %d\n", (double)(clock() - start) / CLOCKS_PER_SEC, distinct, links);
}
