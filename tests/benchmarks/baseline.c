/* The urn model with triggering as the field writes it in C: a Fenwick tree over the weights.
 * Usage: baseline RHO NU N0 DRAWS SEED. Prints the seconds taken and the distinct elements. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static inline uint64_t wyrand(uint64_t *seed) {
    *seed += 0xa0761d6478bd642fULL;
    __uint128_t product = (__uint128_t)*seed * (*seed ^ 0xe7037ed1a0b428dbULL);
    return (uint64_t)(product >> 64) ^ (uint64_t)product;
}

int main(int count, char **words) {
    if (count != 6) return 2;
    const long rho = atol(words[1]), nu = atol(words[2]), length = atol(words[4]);
    long new_balls = atol(words[3]), old_balls = 0, colours = 0, leaves = 1;
    uint64_t seed = strtoull(words[5], NULL, 10);
    struct timespec before, after;
    clock_gettime(CLOCK_MONOTONIC, &before);
    long *sums = calloc(2 * length + 2, sizeof(long));
    int *history = malloc(length * sizeof(int));
    if (sums == NULL || history == NULL) return 1;

    for (long draw = 0; draw < length; draw++) {
        long rest = ((__uint128_t)wyrand(&seed) * (uint64_t)(old_balls + new_balls)) >> 64;
        long colour = 0, gain = rho;
        if (rest >= old_balls) {
            colour = colours++;
            new_balls += nu;
            gain++;
            if (colours > leaves) sums[leaves <<= 1] = old_balls;
        } else {
            for (long half = leaves >> 1; half > 0; half >>= 1) {
                if (sums[colour + half] <= rest) {
                    colour += half;
                    rest -= sums[colour];
                }
            }
        }
        for (long node = colour + 1; node <= leaves; node += node & -node) sums[node] += gain;
        old_balls += gain;
        history[draw] = colour;
    }
    clock_gettime(CLOCK_MONOTONIC, &after);
    printf("%f %ld %d\n", after.tv_sec - before.tv_sec + (after.tv_nsec - before.tv_nsec) / 1e9,
           colours, history[seed % length]);
    return 0;
}
