#include "evidence/event_writer.h"

#include "support/fatal.h"
#include "support/list.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

enum {
    BUFFER_BYTES = 512 * 1024,
    BUFFERS_A_FLUSH = 16,
};

static char *put_piece(char *out, const Piece *piece)
{
    memcpy(out, piece, sizeof *piece);
    return out + piece->length;
}

static inline char *put_number(char *out, const Piece *field, int64_t number)
{
    static const char PAIRS[] = "00010203040506070809101112131415161718192021222324"
                                "25262728293031323334353637383940414243444546474849"
                                "50515253545556575859606162636465666768697071727374"
                                "75767778798081828384858687888990919293949596979899";
    if (number == ENDLESS || field->length == 0) {
        return out;
    }
    out = put_piece(out, field);
    uint64_t rest = (uint64_t)number;
    char *end = out + 1;
    for (uint64_t power = 10; power <= rest; power *= 10) {
        end++;
    }
    char *at = end;
    for (; rest >= 10; rest /= 100) {
        at -= 2;
        memcpy(at, PAIRS + 2 * (rest % 100), 2);
    }
    if (at > out) {
        *out = (char)('0' + rest);
    }
    return end;
}

static inline char *put_word(char *out, const Piece *field, const char *word)
{
    if (!word || field->length == 0) {
        return out;
    }
    out = put_piece(out, field);
    *out++ = '"';
    out = stpcpy(out, word);
    *out++ = '"';
    return out;
}

char *event_format(char *out, const EventRecord *record)
{
    static const Piece SEQ = PIECE("{\"seq\":");
    static const Piece TIME = FIELD("t");
    static const Piece TASK = FIELD("task");
    static const Piece STEP = FIELD("step");
    static const Piece RESOURCE = FIELD("res");
    static const Piece SERVICE = FIELD("service");
    static const Piece REPLICA = FIELD("replica");
    static const Piece THREAD = FIELD("thread");
    out = put_number(out, &SEQ, record->seq);
    out = put_number(out, &TIME, record->t);
    out = put_piece(out, &record->type->name);
    out = put_number(out, &TASK, record->task);
    out = put_word(out, &record->type->words[0], record->words[0]);
    out = put_word(out, &record->type->words[1], record->words[1]);
    out = put_word(out, &RESOURCE, record->resource);
    if (record->service) {
        out = put_word(out, &SERVICE, record->service);
        out = put_number(out, &REPLICA, record->replica);
    }
    out = put_number(out, &THREAD, record->thread);
    out = put_number(out, &record->type->numbers[0], record->numbers[0]);
    out = put_number(out, &record->type->numbers[1], record->numbers[1]);
    out = put_number(out, &record->type->numbers[2], record->numbers[2]);
    out = put_word(out, &STEP, record->step);
    *out++ = '}';
    *out++ = '\n';
    return out;
}

static void check_written(const EventWriter *writer, bool written)
{
    if (!written && writer->name) {
        fatal("cannot write %s: %s", writer->name, strerror(errno));
    }
}

static void write_buffer(EventWriter *writer)
{
    size_t length = (size_t)(writer->end - writer->buffer);
    check_written(writer, fwrite(writer->buffer, 1, length, writer->file) == length);
    writer->end = writer->buffer;
    /* The disk works alongside the run, and little is left to wait for at its end. */
    if (++writer->buffers_written % BUFFERS_A_FLUSH == 0) {
        sync_file_range(fileno(writer->file), 0, 0, SYNC_FILE_RANGE_WRITE);
    }
}

static void record_event(EventSink *sink, const EventRecord *record)
{
    EventWriter *writer = OWNER(sink, EventWriter, sink);
    writer->end = event_format(writer->end, record);
    if (writer->end - writer->buffer > BUFFER_BYTES - LONGEST_EVENT) {
        write_buffer(writer);
    }
}

/* The file stays locked until write_aside, so a buffer that fills meanwhile cannot get ahead. */
static void set_aside(EventSink *sink)
{
    EventWriter *writer = OWNER(sink, EventWriter, sink);
    char *full = writer->buffer;
    writer->aside_length = (size_t)(writer->end - full);
    writer->buffer = writer->end = writer->aside;
    writer->aside = full;
    flockfile(writer->file);
}

static void write_aside(EventSink *sink)
{
    EventWriter *writer = OWNER(sink, EventWriter, sink);
    size_t length = writer->aside_length;
    check_written(writer, fwrite(writer->aside, 1, length, writer->file) == length);
    funlockfile(writer->file);
}

void event_writer_init(EventWriter *writer, FILE *file, const char *name, const char *header)
{
    *writer = (EventWriter){
        .sink = {record_event, set_aside, write_aside},
        .file = file,
        .name = name,
        .buffer = memory_allocate(BUFFER_BYTES, 1),
        .aside = memory_allocate(BUFFER_BYTES, 1),
    };
    writer->end = writer->buffer;
    check_written(writer, fprintf(file, "%s\n", header) >= 0);
}

void event_writer_finish(EventWriter *writer)
{
    write_buffer(writer);
    check_written(writer, fclose(writer->file) == 0);
    free(writer->buffer);
    free(writer->aside);
}
