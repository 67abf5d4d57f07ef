// Runs a Wren script of methods, closures, lists, maps, strings and fibers.
#include "workload.h"
#include <wren.h>

static const char script[] =
    "class Node {\n"
    "  construct new(depth) {\n"
    "    _children = depth == 0 ? [] : [Node.new(depth - 1), Node.new(depth - 1)]\n"
    "  }\n"
    "  size { _children.reduce(1) {|sum, child| sum + child.size } }\n"
    "  static fib(n) { n < 2 ? n : fib(n - 1) + fib(n - 2) }\n"
    "}\n"
    "var sum = 0\n"
    "var seed = 1\n"
    "for (round in 1..%ld) {\n"
    "  sum = sum + Node.fib(18) + Node.new(8).size\n"
    "  var seen = {}\n"
    "  var numbers = []\n"
    "  for (i in 0...400) {\n"
    "    seed = (seed * 75 + 74) %% 65537\n"
    "    numbers.add(seed)\n"
    "    var word = \"w%%(seed %% 200)\"\n"
    "    seen[word] = (seen[word] || 0) + 1\n"
    "  }\n"
    "  numbers.sort()\n"
    "  var odd = Fiber.new { numbers.where {|n| n %% 2 == 1 }.each {|n| Fiber.yield(n) } }\n"
    "  while (!odd.isDone) sum = sum + (odd.call() || seen.count)\n"
    "}\n"
    "System.print(sum)\n";

static void print_text(WrenVM *vm, const char *text) {
    (void)vm;
    require(fputs(text, stdout) >= 0, "print");
}

int main(int argc, char **argv) {
    char source[sizeof script + 32];
    require(snprintf(source, sizeof source, script, get_scaled_amount(argc, argv, 100)) > 0, "write the script");
    WrenConfiguration configuration;
    wrenInitConfiguration(&configuration);
    configuration.writeFn = print_text;
    WrenVM *vm = wrenNewVM(&configuration);
    require(wrenInterpret(vm, "main", source) == WREN_RESULT_SUCCESS, "run the script");
    wrenFreeVM(vm);
    return 0;
}
