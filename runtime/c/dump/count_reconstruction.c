#include "count_reconstruction.h"

bool evaluate_expressions(const struct function_record *record, i64 *values, bool is_suspect) {
    bool is_balanced = true;
    const u8 *cursor = get_part_start(record, PART_EXPRESSIONS);
    for (const u8 *end = cursor + get_part_size(record, PART_EXPRESSIONS); cursor < end;) {
        struct counter_expression expression = decode_counter_expression(&cursor);
        enum operation operation = expression.operation;
        i64 *result = &values[expression.result];
        i64 divisor = operation == OPERATION_DIVIDE ? read_sign_magnitude(&cursor) : 1, maximum = 0;
        u64 sum = 0;
        bool is_withheld = operation == OPERATION_DIVIDE && is_suspect;
        if (operation == OPERATION_MAX) {
            is_withheld = *result == WITHHELD;
            maximum = *result > 0 ? *result : 0;
        }
        for (size_t i = 0; i < expression.term_count; i++) {
            struct expression_term term = decode_expression_term(&cursor);
            i64 value = values[term.value_index];
            is_withheld |= value == WITHHELD;
            sum += term.is_negative ? -(u64)value : (u64)value;
            maximum = value > maximum ? value : maximum;
        }
        if (operation == OPERATION_CHECK)
            is_balanced &= !sum;
        else
            *result = is_withheld ? WITHHELD : operation == OPERATION_MAX ? maximum : (i64)sum / divisor;
    }
    for (size_t i = get_group_start(record, VALUES_BLOCKS); i < get_value_count(record); i++) {
        if (values[i] >= 0) continue;
        is_balanced = false;
        values[i] = WITHHELD;
    }
    return is_balanced;
}
