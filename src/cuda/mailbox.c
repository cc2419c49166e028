#include "cuda/mailbox.h"

#include "base/clock.h"
#include "cuda/words.h"

#include <sys/param.h>

enum {
    /* The GPU is slow to reach lines that are dirty in this core's own cache. Short requests are demoted to the shared
     * cache, and longer eager ones are streamed past it. */
    MAX_DEMOTED_BYTES = 6144,
    PREFETCHED_BYTES = 2048,
    SPINS_BEFORE_TENDING = 512,
    DEMOTED_EACH_SPIN = 512,
};

static size_t flag_count(const hl_layout *layout)
{
    return howmany(layout->mailbox_bytes, layout->piece_bytes);
}

static size_t buffer_bytes(const hl_layout *layout)
{
    const size_t rest = layout->mailbox_bytes > layout->eager_bytes ? layout->mailbox_bytes : 0;
    return hl_round_up(HL_TURNS * layout->eager_bytes + rest, sizeof(hl_line));
}

static size_t copies_bytes(const hl_layout *layout)
{
    return layout->scouts ? HL_COPY_AT((size_t)layout->scouts, 0, layout->watched_bytes) : 0;
}

size_t hl_mailbox_bytes(const hl_layout *layout)
{
    return sizeof(hl_signals) + 2 * (flag_count(layout) * sizeof(hl_line) + buffer_bytes(layout)) +
           copies_bytes(layout);
}

/* Up to the end of a cache line. */
static void blank(char *start, size_t bytes, bool streaming)
{
    static const uint64_t pair[] = {HL_BLANK, HL_BLANK};
    for (char *line = start; line < start + bytes; line += HL_CACHE_LINE)
#pragma GCC unroll 4
        for (size_t i = 0; i < HL_CACHE_LINE; i += HL_PAIR)
            hl_pair_put(line + i, pair, streaming);
}

static void demote(const char *start, size_t bytes)
{
    for (size_t i = 0; i < bytes; i += HL_CACHE_LINE)
        hl_line_demote(start + i);
}

static void prefetch(const char *start, size_t bytes)
{
    for (size_t i = 0; i < MIN(bytes, PREFETCHED_BYTES); i += HL_CACHE_LINE)
        __builtin_prefetch(start + i);
}

void hl_mailbox_init(hl_mailbox *mailbox, const hl_layout *layout, void *memory)
{
    memset(memory, 0, hl_mailbox_bytes(layout));
    mailbox->call = HL_FIRST_COUNT;
    mailbox->signals = memory;
    mailbox->request_flags = (hl_line *)(mailbox->signals + 1);
    mailbox->reply_flags = mailbox->request_flags + flag_count(layout);
    mailbox->requests = (char *)(mailbox->reply_flags + flag_count(layout));
    mailbox->replies = mailbox->requests + buffer_bytes(layout);
    mailbox->copies = mailbox->replies + buffer_bytes(layout);
    mailbox->piece_bytes = layout->piece_bytes;
    mailbox->eager_bytes = layout->eager_bytes;
    mailbox->watched_bytes = layout->watched_bytes;
    mailbox->scouts = layout->scouts;
    blank(mailbox->copies, copies_bytes(layout), false);
    blank(mailbox->requests, HL_TURNS * mailbox->eager_bytes, false);
    blank(mailbox->replies, HL_TURNS * mailbox->eager_bytes, false);
}

static hl_message message(const hl_mailbox *mailbox, char *buffers, size_t bytes)
{
    return (hl_message){
        .eager = buffers + (mailbox->call - 1) % HL_TURNS * mailbox->eager_bytes,
        .rest = buffers + HL_TURNS * mailbox->eager_bytes,
        .eager_bytes = HL_EAGER_PART(bytes, mailbox->eager_bytes, mailbox->piece_bytes),
        .bytes = bytes,
    };
}

/* ---- Requests ---- */

static bool is_streamed(const hl_message *request)
{
    return request->bytes > MAX_DEMOTED_BYTES && request->bytes == request->eager_bytes;
}

/* Makes what has been written to a request's eager buffer easy to reach. */
static void hand_over(const hl_message *request)
{
    if (request->bytes <= MAX_DEMOTED_BYTES)
        demote(request->eager, request->eager_bytes);
}

static char *copy_for(const hl_mailbox *mailbox, int scout, uint64_t call)
{
    return mailbox->copies + HL_COPY_AT((size_t)scout, (call - 1) % HL_TURNS, mailbox->watched_bytes);
}

void hl_mailbox_begin(hl_mailbox *mailbox, size_t request_bytes, size_t reply_bytes)
{
    mailbox->old_request = mailbox->request;
    mailbox->old_reply = mailbox->reply;
    mailbox->call++;
    mailbox->request = message(mailbox, mailbox->requests, request_bytes);
    mailbox->reply = message(mailbox, mailbox->replies, reply_bytes);
    mailbox->at = mailbox->piece = 0;
    mailbox->piece_end = MIN(request_bytes, mailbox->piece_bytes);
}

static void post_piece(hl_mailbox *mailbox)
{
    if (is_streamed(&mailbox->request))
        hl_streaming_fence();
    /* Release: pairs with the acquire in hl_is_posted(). */
    __atomic_store_n(&mailbox->request_flags[mailbox->piece++].word, mailbox->call, __ATOMIC_RELEASE);
    mailbox->piece_end = MIN(mailbox->request.bytes, mailbox->piece_end + mailbox->piece_bytes);
}

static inline void copy_pairs(char *to, const char *from, size_t bytes, bool streaming)
{
#pragma GCC unroll 4
    for (size_t i = 0; i < bytes; i += HL_PAIR)
        hl_pair_put(to + i, from + i, streaming);
}

static void put_pairs(hl_mailbox *mailbox, const char *from, size_t bytes)
{
    const hl_message *request = &mailbox->request;
    while (bytes && mailbox->at < request->bytes) {
        const size_t step = MIN(bytes, mailbox->piece_end - mailbox->at);
        if (mailbox->at >= request->eager_bytes)
            memcpy(request->rest + mailbox->at, from, step);
        else if (is_streamed(request))
            copy_pairs(request->eager + mailbox->at, from, step, true);
        else
            copy_pairs(request->eager + mailbox->at, from, step, false);
        mailbox->at += step, from += step, bytes -= step;
        if (mailbox->at == mailbox->piece_end)
            post_piece(mailbox);
    }
}

void hl_mailbox_put(hl_mailbox *mailbox, const void *from, size_t bytes)
{
    const size_t whole = bytes / HL_PAIR * HL_PAIR;
    put_pairs(mailbox, from, whole);
    if (bytes > whole) {
        char last[HL_PAIR] = {0};
        memcpy(last, (const char *)from + whole, bytes - whole);
        put_pairs(mailbox, last, HL_PAIR);
    }
}

void hl_mailbox_end(hl_mailbox *mailbox)
{
    static const char zeros[1024];
    while (mailbox->at < mailbox->request.bytes)
        put_pairs(mailbox, zeros, sizeof zeros);
    for (int scout = 1; scout < mailbox->scouts; scout++)
        copy_pairs(copy_for(mailbox, scout, mailbox->call), mailbox->request.eager, mailbox->watched_bytes, false);
    hand_over(&mailbox->request);
    for (int scout = 1; scout < mailbox->scouts; scout++)
        demote(copy_for(mailbox, scout, mailbox->call), mailbox->watched_bytes);
    mailbox->at = 0;
}

void hl_mailbox_tidy(hl_mailbox *mailbox)
{
    const hl_message *request = &mailbox->old_request;
    if (is_streamed(request)) {
        blank(request->eager, request->eager_bytes, true);
        hl_streaming_fence();
    } else {
        blank(request->eager, request->eager_bytes, false);
        hand_over(request);
    }
    for (int scout = 1; scout < mailbox->scouts && request->bytes; scout++) {
        char *copy = copy_for(mailbox, scout, mailbox->call - 1);
        blank(copy, mailbox->watched_bytes, false);
        demote(copy, mailbox->watched_bytes);
    }
    blank(mailbox->old_reply.eager, mailbox->old_reply.eager_bytes, false);
}

/* ---- Replies ---- */

typedef struct waiting {
    unsigned spins;
    int64_t since;
} waiting;

static hl_status keep_waiting(const hl_mailbox *mailbox, waiting *wait)
{
    hl_spin_pause();
    if (++wait->spins % SPINS_BEFORE_TENDING)
        return HL_OK;
    const int64_t now = hl_now_ns();
    if (!wait->since)
        wait->since = now;
    return mailbox->tend(mailbox->context, now - wait->since);
}

static bool is_flagged(const hl_mailbox *mailbox)
{
    /* Acquire: pairs with the release in hl_reply_piece(). */
    const hl_line *flag = &mailbox->reply_flags[mailbox->piece];
    return __atomic_load_n(&flag->word, __ATOMIC_ACQUIRE) == mailbox->call;
}

hl_status hl_mailbox_await(hl_mailbox *mailbox, uint64_t *fault)
{
    const hl_message *reply = &mailbox->reply, *blanked = &mailbox->old_reply;
    unsigned long long *verdict = &mailbox->signals->verdict.word;
    size_t demoted = 0;
    mailbox->piece = 0;
    mailbox->piece_end = mailbox->piece_bytes;
    *fault = 0;
    for (waiting wait = {0}; hl_word_load(reply->eager) == HL_BLANK && !is_flagged(mailbox);) {
        /* Acquire: pairs with the release in hl_reply(). */
        const uint64_t given = __atomic_load_n(verdict, __ATOMIC_ACQUIRE);
        if (given) {
            __atomic_store_n(verdict, 0, __ATOMIC_RELAXED);
            *fault = given - 1;
            return HL_OK;
        }
        /* Only as far as the wait allows. */
        if (demoted < blanked->eager_bytes) {
            demote(blanked->eager + demoted, MIN(DEMOTED_EACH_SPIN, blanked->eager_bytes - demoted));
            demoted += DEMOTED_EACH_SPIN;
        } else {
            __builtin_prefetch(reply->eager + HL_CACHE_LINE);
            HL_TRY(keep_waiting(mailbox, &wait));
        }
    }
    prefetch(reply->eager, reply->eager_bytes);
    return HL_OK;
}

/* Copies at least one pair of the eager bytes, and as many more as have arrived. */
static hl_status take_eager(const hl_mailbox *mailbox, char *to, size_t bytes, size_t *taken)
{
    const char *from = mailbox->reply.eager + mailbox->at;
    const size_t left = mailbox->reply.eager_bytes - mailbox->at;
    size_t i = 0;
    for (; i + HL_CACHE_LINE <= bytes && hl_line_take(to + i, from + i); i += HL_CACHE_LINE)
        if (i + PREFETCHED_BYTES < left)
            __builtin_prefetch(from + i + PREFETCHED_BYTES);
    *taken = i ? i : HL_PAIR;
    for (waiting wait = {0}; !i;) {
        const bool flagged = wait.spins && is_flagged(mailbox);
        const uint64_t pair[] = {hl_word_load(from), hl_word_load(from + sizeof *pair)};
        if (flagged || (pair[0] != HL_BLANK && pair[1] != HL_BLANK)) {
            memcpy(to, pair, sizeof pair);
            /* What was fetched before this pair came is probably out of date too. */
            if (wait.spins && !flagged)
                prefetch(from, left);
            break;
        }
        HL_TRY(keep_waiting(mailbox, &wait));
    }
    return HL_OK;
}

static hl_status get_pairs(hl_mailbox *mailbox, char *to, size_t bytes)
{
    while (bytes) {
        size_t step = MIN(bytes, mailbox->piece_end - mailbox->at);
        if (mailbox->at < mailbox->reply.eager_bytes) {
            HL_TRY(take_eager(mailbox, to, step, &step));
        } else {
            for (waiting wait = {0}; !is_flagged(mailbox);)
                HL_TRY(keep_waiting(mailbox, &wait));
            prefetch(mailbox->reply.rest + mailbox->at, step);
            memcpy(to, mailbox->reply.rest + mailbox->at, step);
        }
        mailbox->at += step, to += step, bytes -= step;
        if (mailbox->at == mailbox->piece_end) {
            mailbox->piece++;
            mailbox->piece_end += mailbox->piece_bytes;
        }
    }
    return HL_OK;
}

hl_status hl_mailbox_get(hl_mailbox *mailbox, void *to, size_t bytes)
{
    const size_t whole = bytes / HL_PAIR * HL_PAIR;
    HL_TRY(get_pairs(mailbox, to, whole));
    if (bytes > whole) {
        /* The padding too is awaited, so that none of it lands after the buffer has been blanked. */
        char last[HL_PAIR];
        HL_TRY(get_pairs(mailbox, last, HL_PAIR));
        memcpy((char *)to + whole, last, bytes - whole);
    }
    return HL_OK;
}
