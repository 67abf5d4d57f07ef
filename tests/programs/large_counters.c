// Gives its module 1 MB of counters.
__asm__(".pushsection .instrcc.counters, \"aw\", @progbits\n.zero 1000000\n.popsection");
