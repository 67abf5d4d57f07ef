// Runs a Lua script of calls, tables, strings, sorting, coroutines, errors and garbage.
#include "workload.h"
#include <lauxlib.h>
#include <lua.h>
#include <lualib.h>

// Lua hashes tables and functions by address, so none is a key here. Nor does the script contain
// `nil`, which the parser stores under the address of a table.
static const char script[] =
    "local rounds = ...\n"
    "local seed, sum = 1, 0\n"
    "local function random(n) seed = (seed * 1103515245 + 12345) % 2147483648\n"
    "  return (seed >> 8) % n + 1 end\n"
    "local function fib(n) if n < 2 then return n end return fib(n - 1) + fib(n - 2) end\n"
    "local function tree(depth)\n"
    "  if depth == 0 then return {} end\n"
    "  return {tree(depth - 1), tree(depth - 1)} end\n"
    "local function size(t) return t[1] and 1 + size(t[1]) + size(t[2]) or 1 end\n"
    "local Vector = {}\n"
    "Vector.__add = function(a, b) return setmetatable({x = a.x + b.x, y = a.y + b.y}, Vector) end\n"
    "for round = 1, rounds do\n"
    "  sum = sum + fib(19) + size(tree(9))\n"
    "  local composite, primes = {}, 0\n"
    "  for i = 2, 5000 do\n"
    "    if not composite[i] then\n"
    "      primes = primes + 1\n"
    "      for j = i * i, 5000, i do composite[j] = true end end end\n"
    "  local words, seen = {}, {}\n"
    "  for i = 1, 500 do words[i] = string.format('w%x', random(4096)) end\n"
    "  table.sort(words, function(a, b) return a > b end)\n"
    "  local text = table.concat(words, ' '):gsub('a', 'bc')\n"
    "  for word in text:gmatch('%w+') do seen[word] = (seen[word] or 0) + 1 end\n"
    "  for word, times in pairs(seen) do sum = sum + #word * times end\n"
    "  local at, step = setmetatable({x = 0.0, y = 0.0}, Vector), {x = 0.5, y = round}\n"
    "  for _ = 1, 1000 do at = at + step end\n"
    "  for square in coroutine.wrap(function() for i = 1, 200 do coroutine.yield(i * i) end end) do\n"
    "    if not pcall(function() if square % 3 == 0 then error('thirds') end end) then\n"
    "      sum = sum + 1 end end\n"
    "  sum = sum + primes + math.floor(math.sqrt(at.x * at.y))\n"
    "end\n"
    "return sum\n";

int main(int argc, char **argv) {
    lua_State *lua = luaL_newstate();
    require(lua != NULL, "create the interpreter");
    luaL_openlibs(lua);
    int status = luaL_loadbuffer(lua, script, sizeof script - 1, "workload");
    if (status == LUA_OK) {
        lua_pushinteger(lua, get_scaled_amount(argc, argv, 100));
        status = lua_pcall(lua, 1, 1, 0);
    }
    require(status == LUA_OK, lua_tostring(lua, -1));
    print_checksum((uint64_t)lua_tointeger(lua, -1));
    lua_close(lua);
    return 0;
}
