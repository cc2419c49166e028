/* Turns the output of `cc -E` into tokens. It accepts any text: what is not C is left for the parser to refuse. */
#include "compile/front/front.h"

#include <limits.h>
#include <string.h>

typedef struct spelling {
    const char *text;
    int kind, detail;
} spelling;

/* Each text lists the spellings of one keyword. */
static const spelling keywords[] = {
    // clang-format off
    {"_Alignof __alignof __alignof__ ", K_ALIGNOF}, {"asm __asm __asm__ ", K_ASM}, {"break ", K_BREAK},
    {"case ", K_CASE}, {"continue ", K_CONTINUE}, {"default ", K_DEFAULT}, {"do ", K_DO}, {"else ", K_ELSE},
    {"__extension__ ", K_EXTENSION}, {"for ", K_FOR}, {"_Generic ", K_GENERIC}, {"goto ", K_GOTO}, {"if ", K_IF},
    {"__imag __imag__ ", K_IMAG}, {"__real __real__ ", K_REAL}, {"return ", K_RETURN}, {"sizeof ", K_SIZEOF},
    {"_Static_assert ", K_STATIC_ASSERT}, {"switch ", K_SWITCH}, {"while ", K_WHILE}, {"typedef ", K_TYPEDEF},
    {"extern ", K_EXTERN}, {"static ", K_STATIC}, {"_Thread_local __thread ", K_THREAD_LOCAL},
    {"auto register inline __inline __inline__ restrict __restrict __restrict__ _Noreturn ", K_HINT},
    {"const __const __const__ ", K_CONST}, {"volatile __volatile __volatile__ ", K_VOLATILE}, {"_Atomic ", K_ATOMIC},
    {"_Alignas ", K_ALIGNAS}, {"__attribute __attribute__ ", K_ATTRIBUTE}, {"void ", K_VOID}, {"_Bool ", K_BOOL},
    {"char ", K_CHAR}, {"short ", K_SHORT}, {"int ", K_INT}, {"long ", K_LONG}, {"float _Float32 ", K_FLOAT},
    {"double _Float64 _Float32x ", K_DOUBLE}, {"signed __signed __signed__ ", K_SIGNED}, {"unsigned ", K_UNSIGNED},
    {"_Complex __complex __complex__ ", K_COMPLEX},
    {"__int128 __int128_t __uint128_t _Float16 _Float64x _Float128 __float80 __float128 __bf16 __fp16 _Decimal32 "
     "_Decimal64 _Decimal128 __builtin_va_list ", K_EXOTIC},
    {"struct ", K_STRUCT}, {"union ", K_UNION}, {"enum ", K_ENUM}, {"typeof __typeof __typeof__ ", K_TYPEOF},
    {"__auto_type ", K_AUTO_TYPE},
    // clang-format on
};

/* Longest first. */
static const spelling punctuators[] = {
    // clang-format off
    {"<<=", T_UPDATE, T_SHL}, {">>=", T_UPDATE, T_SHR}, {"...", T_ELLIPSIS}, {"->", T_ARROW}, {"++", T_INCREMENT},
    {"--", T_DECREMENT}, {"<<", T_SHL}, {">>", T_SHR}, {"<=", T_LE}, {">=", T_GE}, {"==", T_EQ}, {"!=", T_NE},
    {"&&", T_AND}, {"||", T_OR}, {"+=", T_UPDATE, '+'}, {"-=", T_UPDATE, '-'}, {"*=", T_UPDATE, '*'},
    {"/=", T_UPDATE, '/'}, {"%=", T_UPDATE, '%'}, {"&=", T_UPDATE, '&'}, {"|=", T_UPDATE, '|'}, {"^=", T_UPDATE, '^'},
    {"<:", '['}, {":>", ']'}, {"<%", '{'}, {"%>", '}'},
    // clang-format on
};

typedef struct lexer {
    front *c;
    const char *at, *end;
    token *next;
    const char *file;
    int line, includes;
    origin origin;
    token *open[MAX_BRACKETS];
    int open_count;
    uint16_t pack;
    HL_LIST(uint16_t) packs;
} lexer;

static name **bucket(const front *c, const char *text, size_t length)
{
    uint64_t hash = 0xcbf29ce484222325;
    for (size_t i = 0; i < length; i++)
        hash = (hash ^ (unsigned char)text[i]) * 0x100000001b3;
    return &c->names[(hash ^ hash >> 32) & (c->name_capacity - 1)];
}

static void grow_names(front *c)
{
    name **old = c->names;
    const size_t old_capacity = c->name_capacity;
    c->name_capacity = old_capacity ? 4 * old_capacity : 4096;
    c->names = HL_NEW(c->heap, name *, c->name_capacity);
    for (size_t i = 0; old && i < old_capacity; i++)
        for (name *n = old[i], *next; n; n = next) {
            name **slot = bucket(c, n->text, n->length);
            next = n->same_hash;
            n->same_hash = *slot;
            *slot = n;
        }
}

name *fe_name(front *c, const char *text, size_t length)
{
    if (c->name_count == c->name_capacity)
        grow_names(c);
    name **slot = bucket(c, text, length);
    for (name *n = *slot; n; n = n->same_hash)
        if (n->length == length && memcmp(n->text, text, length) == 0)
            return n;
    name *n = HL_NEW(c->heap, name, 1);
    *n = (name){.text = memcpy(HL_NEW(c->heap, char, length + 1), text, length),
                .length = length,
                .kind = T_NAME,
                .same_hash = *slot};
    c->name_count++;
    return *slot = n;
}

static bool opens(int kind)
{
    return kind == '(' || kind == '[' || kind == '{' || kind == T_PRAGMA;
}

const token *fe_skip(const token *t)
{
    if (opens(t->kind))
        t = t->partner;
    return t->kind == T_END ? t : t + 1;
}

bool fe_is_word(const token *t, const char *word)
{
    return t->kind >= T_NAME && strcmp(t->name->text, word) == 0;
}

bool fe_listed(const char *list, const char *word)
{
    const size_t length = strlen(word);
    for (; *list; list = strchr(list, ' ') + 1)
        if (strncmp(list, word, length) == 0 && list[length] == ' ')
            return true;
    return false;
}

size_t fe_encode_utf8(uint32_t code, char *out)
{
    const size_t count = code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
    for (size_t i = count - 1; i > 0; i--, code >>= 6)
        out[i] = (char)(0x80 | (code & 0x3f));
    out[0] = (char)(count == 1 ? code : 0xff00U >> count | code);
    return count;
}

static bool is_digit(char ch)
{
    return ch >= '0' && ch <= '9';
}

int fe_hex_digit(char digit)
{
    const int lower = digit | 0x20;
    return is_digit(digit) ? digit - '0' : lower >= 'a' && lower <= 'f' ? lower - 'a' + 10 : -1;
}

static bool is_name_character(char ch)
{
    const int lower = ch | 0x20;
    return (lower >= 'a' && lower <= 'z') || is_digit(ch) || ch == '_' || ch == '$' || (ch & 0x80);
}

static char peek(const lexer *l, size_t ahead)
{
    return (char)((size_t)(l->end - l->at) > ahead ? l->at[ahead] : '\n');
}

static bool take(lexer *l, const char *text)
{
    size_t length = 0;
    for (; text[length]; length++)
        if (peek(l, length) != text[length])
            return false;
    l->at += length;
    return true;
}

static void next_line(lexer *l)
{
    l->line += l->line < INT_MAX;
}

/* Stops at the end of the line. */
static void skip_space(lexer *l)
{
    for (char ch; (ch = peek(l, 0)) != '\n';) {
        if ((unsigned char)ch <= ' ') {
            l->at++;
        } else if (ch == '/' && take(l, "/*")) {
            while (l->at < l->end && !take(l, "*/"))
                if (*l->at++ == '\n')
                    next_line(l);
        } else if (ch == '/' && take(l, "//")) {
            while (peek(l, 0) != '\n')
                l->at++;
        } else {
            return;
        }
    }
}

static token *add(lexer *l, int kind)
{
    *l->next = (token){.kind = (uint16_t)kind, .file = l->file, .line = l->line, .origin = l->origin};
    return l->next++;
}

static void add_punctuator(lexer *l, int kind, int detail)
{
    token *t = add(l, kind);
    t->detail = kind == '}' ? l->pack : (uint16_t)detail;
    if (opens(kind)) {
        if (l->open_count == MAX_BRACKETS)
            hl_heap_fail(l->c->heap, HL_ERROR_SOURCE,
                         "%s:%d: brackets are nested more than %d deep, which is the limit", l->file, l->line,
                         MAX_BRACKETS);
        l->open[l->open_count++] = t;
    } else if (l->open_count > 0 && (kind == ')' || kind == ']' || kind == '}' || kind == T_PRAGMA_END)) {
        l->open[--l->open_count]->partner = t;
    }
}

static void add_text(lexer *l, int kind, const char *start)
{
    token *t = add(l, kind);
    t->text = start;
    t->length = (uint32_t)(l->at - start);
}

static void lex_quoted(lexer *l, const char *start)
{
    const char quote = *l->at++;
    while (peek(l, 0) != quote && peek(l, 0) != '\n')
        l->at += peek(l, 0) == '\\' && peek(l, 1) != '\n' ? 2 : 1;
    if (peek(l, 0) != quote) {
        add(l, quote);
        return;
    }
    l->at++;
    add_text(l, quote == '"' ? T_STRING : T_CHARACTER, start);
}

static void lex_number(lexer *l)
{
    const char *start = l->at++;
    for (char ch;
         is_name_character(ch = peek(l, 0)) || ch == '.' || ((ch == '+' || ch == '-') && strchr("eEpP", l->at[-1]));)
        l->at++;
    add_text(l, T_NUMBER, start);
}

static bool at_universal_character(const lexer *l)
{
    return peek(l, 0) == '\\' && (peek(l, 1) | 0x20) == 'u';
}

static name *read_name(lexer *l)
{
    const char *start = l->at;
    while (is_name_character(peek(l, 0)))
        l->at++;
    if (!at_universal_character(l))
        return fe_name(l->c, start, (size_t)(l->at - start));

    HL_LIST(char) utf8 = {0};
    for (l->at = start; is_name_character(peek(l, 0)) || at_universal_character(l);) {
        char bytes[4] = {*l->at++};
        size_t count = 1;
        if (bytes[0] == '\\') {
            uint32_t code = 0;
            for (int digits = *l->at++ == 'u' ? 4 : 8; digits > 0 && fe_hex_digit(peek(l, 0)) >= 0; digits--)
                code = code << 4 | (uint32_t)fe_hex_digit(*l->at++);
            count = fe_encode_utf8(code, bytes);
        }
        for (size_t i = 0; i < count; i++)
            HL_PUSH(l->c->heap, utf8, bytes[i]);
    }
    return fe_name(l->c, utf8.at ? utf8.at : "", utf8.count);
}

static void lex_token(lexer *l)
{
    const char *start = l->at;
    const char ch = *start;
    if (is_digit(ch) || (ch == '.' && is_digit(peek(l, 1)))) {
        lex_number(l);
    } else if (is_name_character(ch) || at_universal_character(l)) {
        name *n = read_name(l);
        if ((peek(l, 0) == '"' || peek(l, 0) == '\'') && fe_listed("L u U u8 ", n->text))
            lex_quoted(l, start);
        else
            add(l, n->kind)->name = n;
    } else if (ch == '"' || ch == '\'') {
        lex_quoted(l, start);
    } else {
        for (size_t i = 0; i < HL_COUNT(punctuators); i++)
            if (punctuators[i].text[0] == ch && take(l, punctuators[i].text)) {
                add_punctuator(l, punctuators[i].kind, punctuators[i].detail);
                return;
            }
        add_punctuator(l, *l->at++, 0);
    }
}

static void lex_line(lexer *l)
{
    for (skip_space(l); peek(l, 0) != '\n'; skip_space(l))
        lex_token(l);
}

static int read_decimal(lexer *l)
{
    int64_t number = 0;
    for (; is_digit(peek(l, 0)); l->at++)
        if (number <= INT_MAX)
            number = 10 * number + (*l->at - '0');
    skip_space(l);
    return number > INT_MAX ? INT_MAX : (int)number;
}

static const char *read_file_name(lexer *l)
{
    const char *line_end = memchr(l->at, '\n', (size_t)(l->end - l->at));
    char *file = HL_NEW(&l->c->unit->heap, char, (line_end ? line_end : l->end) - l->at + 1);
    for (char *out = file; peek(l, 0) != '\n' && !take(l, "\""); out++) {
        *out = *l->at++;
        if (*out != '\\' || peek(l, 0) == '\n')
            continue;
        int code = 0, digits = 0;
        for (; digits < 3 && is_digit(peek(l, 0)); digits++)
            code = 8 * code + (*l->at++ - '0');
        *out = (char)(digits ? code : take(l, "n") ? '\n' : *l->at++);
    }
    return file;
}

/* # LINE "FILE" FLAGS, where 1 enters a file, 2 returns to one, and 3 marks a system header. */
static void read_line_marker(lexer *l)
{
    l->line = read_decimal(l) - 1;
    if (!take(l, "\""))
        return;
    l->file = read_file_name(l);

    bool system = false;
    for (skip_space(l); is_digit(peek(l, 0));) {
        const int flag = read_decimal(l);
        l->includes += (flag == 1) - (flag == 2 && l->includes > 0);
        system |= flag == 3;
    }
    l->origin = l->includes == 0 ? FROM_MAIN_FILE : system ? FROM_SYSTEM : FROM_HEADER;
    /* Text that was piped to cc has cc's own names until its #line. */
    const char *known = l->c->main_file;
    if (!known || (l->includes == 0 && fe_listed("<stdin> <built-in> <command-line> ", known)))
        l->c->main_file = l->file;
}

static const char *read_word(lexer *l)
{
    const char *word = read_name(l)->text;
    skip_space(l);
    return word;
}

/* False for a form that is not understood. */
static bool read_pack(lexer *l)
{
    if (!take(l, "("))
        return false;
    skip_space(l);
    if (take(l, "pop")) {
        if (l->packs.count > 0)
            l->pack = l->packs.at[--l->packs.count];
        skip_space(l);
        return take(l, ")");
    }
    if (take(l, "push")) {
        HL_PUSH(l->c->heap, l->packs, l->pack);
        skip_space(l);
        if (!take(l, ","))
            return take(l, ")");
        skip_space(l);
    }
    const int pack = read_decimal(l);
    if (pack > 16 || (pack & (pack - 1)))
        return false;
    l->pack = (uint16_t)pack;
    return take(l, ")");
}

static void read_pragma(lexer *l)
{
    const char *word = read_word(l);
    if (strcmp(word, "omp") == 0) {
        add_punctuator(l, T_PRAGMA, 0);
        lex_line(l);
        add_punctuator(l, T_PRAGMA_END, 0);
    } else if (strcmp(word, "pack") == 0 ? !read_pack(l) : fe_listed("scalar_storage_order ms_struct ", word)) {
        l->c->unsupported_pragma = hl_heap_copy(l->c->heap, &(token){.file = l->file, .line = l->line}, sizeof(token));
    }
}

static void read_directive(lexer *l)
{
    skip_space(l);
    const char *word = is_digit(peek(l, 0)) ? "line" : read_word(l);
    if (strcmp(word, "line") == 0)
        read_line_marker(l);
    else if (strcmp(word, "pragma") == 0)
        read_pragma(l);
    while (peek(l, 0) != '\n')
        l->at++;
}

static void learn_keywords(front *c)
{
    for (size_t i = 0; i < HL_COUNT(keywords); i++)
        for (const char *word = keywords[i].text; *word; word = strchr(word, ' ') + 1)
            fe_name(c, word, strcspn(word, " "))->kind = keywords[i].kind;
}

const token *fe_lex(front *c, const char *text, size_t length, origin from)
{
    if (!c->names)
        learn_keywords(c);
    /* No text has more tokens than bytes, and pages that are never touched cost nothing. The spare tokens let the
     * parser look a little behind the first and past the last. */
    token *tokens = HL_NEW(c->heap, token, length + 8) + 2;
    lexer l = {.c = c, .at = text, .end = text + length, .next = tokens, .file = "source", .line = 1, .origin = from};
    take(&l, "\xef\xbb\xbf");
    while (l.at < l.end) {
        skip_space(&l);
        if (take(&l, "#"))
            read_directive(&l);
        else
            lex_line(&l);
        if (l.at < l.end && ++l.at < l.end)
            next_line(&l);
    }
    const token *end = add(&l, T_END);
    while (l.open_count > 0)
        l.open[--l.open_count]->partner = end;
    return tokens;
}
