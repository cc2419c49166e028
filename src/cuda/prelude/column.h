/* A lease's record, and reading host memory: what scout.h and transport.h share. */

#define HL_ROW (HL_THREADS * 16)
#define HL_PIECE (HL_ROW * HL_DEPTH)
#define HL_EACH(k, count) _Pragma("unroll") for (int k = 0; k < (count); k++)

/* How long the watchers poll before the leader looks at the lease, and how often other eager bytes are read before
 * their flag is. */
#define HL_WATCH_NS 50000
#define HL_PATIENCE 8

struct hl_term {
    hl_word call;        /* the one to serve next */
    hl_word32 turn_at;   /* where its eager buffers are */
    hl_word32 relayed;   /* counts what the first block has passed on to the others */
    hl_word ends, looks; /* times: the end of the lease, and the leader's next look */
    hl_word32 tickets;   /* given to scouts */
    hl_word stop;        /* as the leader read it at its last look, so that it never waits for the answer */
};

HL_FUNCTION bool hl_has_blank(hl_pair pair)
{
    return (pair.low == HL_BLANK) | (pair.high == HL_BLANK);
}

HL_FUNCTION bool hl_is_past(hl_word time)
{
    return hl_nanoseconds() >= time;
}

HL_FUNCTION bool hl_is_eager(hl_word32 piece_at, hl_word32 bytes)
{
    return HL_MAILBOX_BYTES <= HL_EAGER_BYTES || piece_at < HL_EAGER_PART(bytes, HL_EAGER_BYTES, HL_PIECE);
}

HL_FUNCTION hl_word32 hl_buffer_at(const hl_term *term, bool eager)
{
    return eager ? term->turn_at : HL_TURNS * HL_EAGER_BYTES;
}

HL_FUNCTION void hl_read_stop(hl_member *hl_self, hl_term *term)
{
    if (HL_LEADER && hl_self->launch->lease_ns)
        term->stop = hl_host_load(&HL_SIGNALS->stop.word);
}

/* Whether the host has finished writing a piece, asked by the block's first thread. */
HL_FUNCTION bool hl_is_posted(hl_member *hl_self, const hl_term *term, hl_word32 piece_at)
{
    const hl_line *flags = (const hl_line *)hl_self->launch->request_flags;
    /* Acquire: pairs with the release in the host's post_piece(). */
    return hl_block_any(HL_BLOCK_THREAD == 0 && hl_host_acquire(&flags[piece_at / HL_PIECE].word) == term->call);
}

/* One thread's pairs of a request: a column of `rows`, within the bytes from `from` up to `end`. */
template <int rows, int threads = HL_THREADS> struct hl_column {
    static const int row = threads * 16;
    const char *source;
    char *target;
    hl_pair held[rows];
    bool mine[rows], wanted[rows];

    HL_METHOD hl_column(const char *buffer, char *frame, hl_word32 piece_at, hl_word32 from, hl_word32 end)
    {
        const hl_word32 at = piece_at + (hl_word32)HL_BLOCK_THREAD % threads * 16;
        source = buffer + at;
        target = frame + at;
        HL_EACH (k, rows) {
            mine[k] = wanted[k] = at + k * row >= from && at + k * row < end;
            held[k] = {0, 0};
        }
    }

    HL_METHOD void read()
    {
        HL_EACH (k, rows)
            hl_host_load_pair_if(wanted[k], (const hl_pair *)(source + k * row), &held[k]);
    }

    HL_METHOD bool is_missing()
    {
        bool missing = false;
        HL_EACH (k, rows)
            missing |= wanted[k] = hl_has_blank(held[k]);
        return missing;
    }

    HL_METHOD void store()
    {
        HL_EACH (k, rows)
            if (mine[k])
                *(hl_pair *)(target + k * row) = held[k];
    }

    /* Once the flag is up, blank words are what was sent. */
    HL_METHOD void settle()
    {
        read();
        store();
        hl_block_wait();
    }
};
