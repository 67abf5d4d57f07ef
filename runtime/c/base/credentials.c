#include "credentials.h"

#include "text.h"

/* The characters from `start` up to `end`. It is empty if both are NULL. */
struct substring {
    const char *start, *end;
};

static bool is_digit(char c) { return c >= '0' && c <= '9'; }

static bool is_upper_case(char c) { return c >= 'A' && c <= 'Z'; }

static bool is_name_character(char c) {
    return is_digit(c) || is_upper_case(c) || (c >= 'a' && c <= 'z') || c == '-' || c == '_' || c == '.';
}

/* Compares without regard to case, and takes '_' and '.' for '-'. */
static bool has_name_suffix(struct substring name, const char *suffix) {
    size_t length = get_string_length(suffix);
    if ((size_t)(name.end - name.start) < length) return false;
    for (const char *cursor = name.end - length; *suffix; cursor++, suffix++) {
        int normalized = *cursor == '_' || *cursor == '.' ? '-' : *cursor | (is_upper_case(*cursor) ? 'a' - 'A' : 0);
        if (normalized != *suffix) return false;
    }
    return true;
}

static bool is_credential_name(struct substring name) {
    static const char suffixes[][14] = {
        "password",   "passwd",    "passphrase", "-pass",       "pwd",         "secret",        "token",
        "api-key",    "apikey",    "access-key", "accesskey",   "secret-key",  "secretkey",     "private-key",
        "privatekey", "-auth",     "cookie",     "credential",  "credentials", "authorization",
    };
    for (size_t i = 0; i < ARRAY_LENGTH(suffixes); i++)
        if (has_name_suffix(name, suffixes[i])) return true;
    return false;
}

/* Whether `word` has the form of an access token of a well-known service, or of a JSON Web Token. */
static bool is_access_token(struct substring word) {
    enum { MIN_TOKEN_LENGTH = 20 };
    static const char prefixes[][12] = {"ghp_", "gho_", "ghs_", "ghu_", "github_pat_", "glpat-", "xoxb-", "xoxp-",
                                        "sk-",  "sk_",  "hf_",  "npm_", "AKIA",        "ASIA",   "AIza",  "eyJ"};
    bool has_prefix = false, has_upper_case = false;
    for (size_t i = 0; i < ARRAY_LENGTH(prefixes); i++) has_prefix |= skip_prefix(word.start, prefixes[i]) != NULL;
    /* This tells a random string from a file name with the same prefix. */
    for (const char *cursor = word.start; cursor < word.end; cursor++) has_upper_case |= is_upper_case(*cursor);
    return has_prefix && has_upper_case && word.end - word.start >= MIN_TOKEN_LENGTH;
}

/* The value in `name=value`, `name: value`, `"name":value` or `--name value`. It extends to the end of its argument,
 * because a password can contain any delimiter. */
static struct substring find_named_value(struct substring name, const char *command_end) {
    const char *delimiter = name.end + (*name.end == '"'), *value = delimiter + 1;
    if (value >= command_end) return (struct substring){0};
    bool is_assignment = *delimiter == '=' || (*delimiter == ':' && *value != ':');
    bool is_option = *name.start == '-' && (*delimiter == ' ' || !*delimiter) && !skip_prefix(value, "--");
    /* One digit is a setting, as in `--pass 2`. */
    if (!(is_assignment || is_option) || (is_digit(*value) && !value[1])) return (struct substring){0};
    return (struct substring){value, value + get_string_length(value)};
}

/* The password in `user:password@host`. */
static struct substring find_url_password(const char *authority) {
    struct substring password = {0};
    for (const char *cursor = authority; *cursor && *cursor != '/' && *cursor != ' '; cursor++) {
        if (*cursor == ':' && !password.start) password.start = cursor + 1;
        if (*cursor == '@' && password.start) password.end = cursor;
    }
    return password.end ? password : (struct substring){0};
}

/* The first credential that starts at or after `cursor`. */
static struct substring find_credential(const char *cursor, const char *command_end) {
    while (cursor < command_end) {
        struct substring word = {cursor, cursor}, credential = {0};
        while (is_name_character(*word.end)) word.end++;
        const char *authority = skip_prefix(word.end, "://");
        if (is_access_token(word))
            credential = word;
        else if (authority)
            credential = find_url_password(authority);
        else if (is_credential_name(word))
            credential = find_named_value(word, command_end);
        if (credential.start != credential.end) return credential;
        cursor = word.end + 1;
    }
    return (struct substring){command_end, command_end};
}

size_t redact_credentials(char *command, size_t length) {
    enum { ASTERISK_COUNT = 3 };
    const char *input = command, *command_end = command + length;
    char *output = command;
    while (input < command_end) {
        struct substring credential = find_credential(input, command_end);
        while (input < credential.start) *output++ = *input++;
        for (; input < credential.end; input++)
            if (input - credential.start < ASTERISK_COUNT) *output++ = '*';
    }
    *output = 0;
    return (size_t)(output - command);
}
