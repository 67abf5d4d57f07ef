// Linking this in is an error, so it shows whether references from discarded code remain.
void defined_nowhere(void);

void unused(long iterations) {
    for (long i = 0; i < iterations; i++)
        defined_nowhere();
}
