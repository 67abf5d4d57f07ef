// Prints the order of constructors and destructors. Link two objects of it, one of them compiled with -DSECOND.
#include <cstdio>

inline int shared_variable = std::puts("inline variable");

#ifdef SECOND
__attribute__((constructor(1000))) static void construct_1000() { std::puts("constructor 1000"); }
__attribute__((constructor)) static void construct_c() { std::puts("constructor c"); }
__attribute__((destructor(1000))) static void destroy_1000() { std::puts("destructor 1000"); }
#else
__attribute__((constructor)) static void construct_a() { std::puts("constructor a"); }
__attribute__((constructor)) static void construct_b() { std::puts("constructor b"); }
__attribute__((constructor(200))) static void construct_200() { std::puts("constructor 200"); }
__attribute__((destructor(200))) static void destroy_200() { std::puts("destructor 200"); }
__attribute__((destructor)) static void destroy_a() { std::puts("destructor a"); }
__attribute__((destructor)) static void destroy_b() { std::puts("destructor b"); }

int main() { std::puts("main"); }
#endif
