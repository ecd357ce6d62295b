/* Plain durations, counts and numbers. */
#include "scenario/reader.h"

#include <inttypes.h>
#include <string.h>

enum {
    MOST_DIGITS = 24
};

static int64_t unit_size_ns(const char *name)
{
    static const struct {
        const char *name;
        int64_t ns;
    } UNITS[] = {{"ns", 1},      {"us", 1000},          {"ms", 1000000},
                 {"s", BILLION}, {"min", 60 * BILLION}, {"h", 3600 * BILLION}};
    for (size_t i = 0; i < COUNT_OF(UNITS); i++) {
        if (strcmp(name, UNITS[i].name) == 0) {
            return UNITS[i].ns;
        }
    }
    return 0;
}

const char *duration_parse(const char *text, int64_t *ns)
{
    if (strcmp(text, "forever") == 0) {
        *ns = ENDLESS;
        return NULL;
    }
    size_t whole = strspn(text, "0123456789");
    size_t fraction = text[whole] == '.' ? strspn(text + whole + 1, "0123456789") : 0;
    size_t length = whole + (fraction ? fraction + 1 : 0);
    int64_t unit_ns = unit_size_ns(text + length);
    if (whole == 0 || unit_ns == 0) {
        return "expected a duration: a number and, with no space, its unit (ns, us, ms, s, min, "
               "h), such as \"60ms\"; or \"forever\"";
    }
    if (whole + fraction > MOST_DIGITS) {
        return "the duration has too many digits";
    }
    Wide digits = 0;
    Wide divisor = 1;
    for (size_t i = 0; i < length; i++) {
        if (i != whole) {
            digits = digits * 10 + (Wide)(text[i] - '0');
            divisor *= i > whole ? 10 : 1;
        }
    }
    Wide scaled = digits * (Wide)unit_ns;
    if (scaled % divisor) {
        return "the duration is not a whole number of nanoseconds";
    }
    if (scaled / divisor > (Wide)LARGEST) {
        return "the duration passes the limit of 146 years; write \"forever\"";
    }
    *ns = (int64_t)(scaled / divisor);
    return NULL;
}

static int64_t read_duration(Reader *reader, Node node)
{
    int64_t ns = 0;
    const char *text = json_string_value(node.json);
    const char *wrong = duration_parse(text ? text : "", &ns);
    if (wrong) {
        reader_refuse(reader, node, "%s", wrong);
    }
    return ns;
}

static int64_t read_count(Reader *reader, Node node)
{
    const char *text = json_string_value(node.json);
    if (text && (strcmp(text, "unlimited") == 0 || strcmp(text, "unbounded") == 0)) {
        return ENDLESS;
    }
    int64_t count = json_is_integer(node.json) ? json_integer_value(node.json) : -1;
    double real = json_is_real(node.json) ? json_real_value(node.json) : -1;
    if (real >= 0 && real < 0x1p62 && real == (double)(int64_t)real) {
        count = (int64_t)real; /* as in 1e6 */
    }
    if (count < 0 || count > LARGEST) {
        reader_refuse(reader, node,
                      "expected a count: a whole number from 0 to 2^62 - 1, without quotes, or "
                      "\"unlimited\"");
    }
    return count;
}

static int64_t read_number(Reader *reader, Node node)
{
    double number = json_is_number(node.json) ? json_number_value(node.json) : -1;
    if (number < 0 || number > 1e9) {
        reader_refuse(reader, node, "expected a number from 0 to 1000000000, without quotes");
    }
    if (number > 0 && to_billionths(number) == 0) {
        reader_refuse(reader, node, "the number is below the smallest step of 0.000000001");
    }
    return to_billionths(number);
}

int64_t read_plain(Reader *reader, Node node, Unit unit, int64_t absent)
{
    static int64_t (*const READERS[])(Reader *, Node) = {
        [UNIT_DURATION] = read_duration,
        [UNIT_COUNT] = read_count,
        [UNIT_NUMBER] = read_number,
    };
    return node.json ? READERS[unit](reader, node) : absent;
}

int64_t read_between(Reader *reader, Node node, int64_t least, int64_t most, int64_t absent)
{
    int64_t count = read_plain(reader, node, UNIT_COUNT, absent);
    if (count < least) {
        reader_refuse(reader, node, "must be at least %" PRId64, least);
    }
    if (count > most) {
        reader_refuse(reader, node, "must be at most %" PRId64, most);
    }
    return count;
}

int64_t read_share(Reader *reader, Node node, int64_t absent)
{
    int64_t share = read_plain(reader, node, UNIT_NUMBER, absent);
    if (share > BILLION) {
        reader_refuse(reader, node, "a share is at most 1; write 50%% as 0.5");
    }
    return share;
}

int64_t read_positive(Reader *reader, Node node, Unit unit, int64_t absent)
{
    int64_t value = read_plain(reader, node, unit, absent);
    if (node.json && (value == 0 || value == ENDLESS)) {
        reader_refuse(reader, node, "must be finite and above 0");
    }
    return value;
}

json_t *duration_json(int64_t ns)
{
    static const char *const UNITS[] = {"ns", "us", "ms", "s"};
    size_t unit = 0;
    for (; unit + 1 < COUNT_OF(UNITS) && ns % 1000 == 0; unit++) {
        ns /= 1000;
    }
    return json_sprintf("%" PRId64 "%s", ns, UNITS[unit]);
}

json_t *number_json(Wide billionths)
{
    return billionths % BILLION ? json_real((double)billionths / 1e9)
                                : json_integer((json_int_t)(billionths / BILLION));
}
