// Fills, indexes, joins, groups and updates an in-memory SQLite database.
#include "workload.h"
#include <sqlite3.h>

enum { HEAP_SIZE = 256 << 20, NOTE_SIZE = 40, TEXT_SIZE = 1 << 16 };

static int add_row(void *checksum, int columns, char **values, char **names) {
    (void)names;
    uint64_t *sum = checksum;
    for (int i = 0; i < columns; i++)
        for (const char *character = values[i]; character && *character; character++)
            *sum = mix_value(*sum, (unsigned char)*character);
    return 0;
}

static void execute_sql(sqlite3 *db, const char *sql, uint64_t *checksum) {
    int status = sqlite3_exec(db, sql, add_row, checksum, NULL);
    require(status == SQLITE_OK, sqlite3_errmsg(db));
}

static void insert_orders(sqlite3 *db, long orders) {
    static char text[TEXT_SIZE + NOTE_SIZE];
    fill_with_text(text, sizeof text);
    sqlite3_stmt *insert = NULL;
    const char *sql = "INSERT INTO orders(customer, amount, note) VALUES (?, ?, ?)";
    require(sqlite3_prepare_v2(db, sql, -1, &insert, NULL) == SQLITE_OK, "prepare");
    uint64_t state = 7;
    for (long i = 0; i < orders; i++) {
        sqlite3_bind_int(insert, 1, (int)(1 + generate_random(&state) % 1000));
        sqlite3_bind_int(insert, 2, (int)(generate_random(&state) % 10000));
        const char *note = text + generate_random(&state) % TEXT_SIZE;
        sqlite3_bind_text(insert, 3, note, NOTE_SIZE, SQLITE_TRANSIENT);
        require(sqlite3_step(insert) == SQLITE_DONE, "insert");
        sqlite3_reset(insert);
    }
    sqlite3_finalize(insert);
}

static void run_queries(long orders, uint64_t *checksum) {
    sqlite3 *db = NULL;
    require(sqlite3_open(":memory:", &db) == SQLITE_OK, "open");
    execute_sql(db,
            "CREATE TABLE customers(id INTEGER PRIMARY KEY, name TEXT, region INTEGER);"
            "CREATE TABLE orders(id INTEGER PRIMARY KEY, customer INTEGER, amount INTEGER, note TEXT);"
            "CREATE INDEX by_customer ON orders(customer);"
            "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1000)"
            "  INSERT INTO customers SELECT i, printf('customer %d', i * 7919 % 1000), i % 17 FROM n;"
            "BEGIN",
            checksum);
    insert_orders(db, orders);
    execute_sql(db,
            "COMMIT;"
            "CREATE INDEX by_note ON orders(note);"
            "SELECT region, count(*), sum(amount), max(note) FROM orders"
            "  JOIN customers ON customers.id = customer GROUP BY region;"
            "SELECT count(*) FROM orders WHERE note LIKE '%te%a %';"
            "SELECT name, total, rank() OVER (ORDER BY total DESC) FROM customers JOIN"
            "  (SELECT customer, sum(amount) AS total FROM orders GROUP BY customer) ON id = customer;"
            "UPDATE orders SET amount = amount * 2, note = upper(note) WHERE amount % 5 = 0;"
            "DELETE FROM orders WHERE amount < 1000;"
            "SELECT id, note FROM orders ORDER BY amount DESC, id LIMIT 500",
            checksum);
    sqlite3_close(db);
}

int main(int argc, char **argv) {
    // SQLite branches on how the addresses of its allocations compare, and on random numbers.
    void *heap = allocate_aligned(HEAP_SIZE);
    require(sqlite3_config(SQLITE_CONFIG_HEAP, heap, HEAP_SIZE, 64) == SQLITE_OK, "set the heap");
    sqlite3_test_control(SQLITE_TESTCTRL_PRNG_SEED, 1, NULL);

    uint64_t checksum = 0;
    long repetitions = get_repetition_count(argc, argv);
    for (long repetition = 0; repetition < repetitions; repetition++)
        run_queries(get_scaled_amount(argc, argv, 55000) / repetitions, &checksum);

    print_checksum(checksum);
    sqlite3_shutdown();
    free(heap);
    return 0;
}
