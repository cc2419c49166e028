/* The grammar of OpenMP's directives and clauses. */
#include "compile/front/parse.h"

#include <string.h>

enum { MAX_COLLAPSE = 16 };

static const struct {
    const char *words;
    unsigned parts;
    unsigned after; /* the parts that it may be combined with, if it is not first */
} constructs[] = {
    {"target ", OMP_TARGET},
    {"data ", OMP_TARGET, OMP_TARGET},
    {"enter exit update ", OMP_STANDALONE, OMP_TARGET},
    {"teams ", OMP_TEAMS, OMP_TARGET},
    {"distribute ", OMP_DISTRIBUTE, OMP_TEAMS},
    {"parallel ", OMP_PARALLEL, OMP_TARGET | OMP_DISTRIBUTE},
    {"for ", OMP_FOR, OMP_PARALLEL},
    {"simd ", OMP_SIMD, OMP_TARGET | OMP_LOOPS},
    {"loop ", OMP_LOOP, OMP_PARALLEL | OMP_TEAMS},
    {"single ", OMP_SINGLE},
    {"master masked ", OMP_MASTER, OMP_PARALLEL},
    {"critical ", OMP_CRITICAL},
    {"barrier ", OMP_BARRIER | OMP_STANDALONE},
    {"atomic ", OMP_ATOMIC},
    {"task ", OMP_TASK | OMP_SERIAL},
    {"taskloop ", OMP_TASK | OMP_TASKLOOP | OMP_SERIAL, OMP_MASTER},
    {"sections ", OMP_SERIAL, OMP_PARALLEL},
    {"scope taskgroup ", OMP_SERIAL},
};

/* These change nothing where all memory is one and the schedule is ours to choose. */
static const char ignored_clauses[] =
    "aligned allocate compare defaultmap depend device dist_schedule final from grainsize has_device_addr hint "
    "is_device_ptr mergeable nogroup nontemporal num_tasks num_teams order priority proc_bind relaxed simdlen to "
    "untied update use_device_addr use_device_ptr weak ";

static void run_serially(front *c, directive *d, const char *what, const char *word)
{
    if (!d->serial)
        d->serial = hl_heap_printf(&c->unit->heap, "%s `%s` runs on one thread", what, word);
}

/* ---- Lists of variables ---- */

listed *fe_find_listed(front *c, const directive *d, const symbol *s, unsigned clauses)
{
    fe_spend(c, d->variables.count + 1);
    for (size_t i = 0; i < d->variables.count; i++)
        if (d->variables.at[i].symbol == s && (d->variables.at[i].clauses & clauses))
            return &d->variables.at[i];
    return NULL;
}

static void add_listed(front *c, directive *d, listed item)
{
    const unsigned copies = IN_PRIVATE | IN_FIRST | IN_LAST | IN_LINEAR;
    listed *earlier = fe_find_listed(c, d, item.symbol, item.clauses & copies ? copies : item.clauses & IN_REDUCTION);
    if (!earlier)
        HL_PUSH(c->heap, d->variables, item);
    else if (item.clauses & copies)
        earlier->clauses |= item.clauses;
    else if (earlier->combiner != item.combiner || earlier->sections.count || item.sections.count)
        run_serially(c, d, "a second reduction of", item.symbol->name->text);
}

void fe_note_use_in_tasks(front *c, symbol *s)
{
    if (s->kind != SYMBOL_LOCAL && s->kind != SYMBOL_STATIC)
        return;
    /* A task copies a variable, unless that is shared all the way out to the parallel region. */
    const unsigned any = ~(unsigned)IN_MAP;
    for (directive *task = c->parse.in_directive; task; task = task->outer) {
        if (!(task->parts & OMP_TASK) || task->shares_by_default || fe_find_listed(c, task, s, any) ||
            (s->kind == SYMBOL_LOCAL && s->at > task->at))
            continue;
        bool shared = s->kind == SYMBOL_STATIC;
        for (const directive *d = task; d && (s->kind == SYMBOL_STATIC || s->at < d->at); d = d->outer) {
            const bool copied = fe_find_listed(c, d, s, any & ~(unsigned)IN_SHARED) != NULL;
            if (copied || (d->parts & OMP_PARALLEL)) {
                shared = !copied;
                break;
            }
        }
        if (!shared)
            add_listed(c, task, (listed){.symbol = s, .clauses = IN_FIRST});
    }
}

static expr *parse_long(front *c)
{
    return fe_cast(c, fe_parse_assignment(c), fe_basic(TYPE_LONG));
}

static section parse_section(front *c)
{
    section s = {.first = c->at->kind == ':' ? fe_integer(c, TYPE_LONG, 0) : parse_long(c)};
    if (!fe_accept(c, ':'))
        s.length = fe_integer(c, TYPE_LONG, 1);
    else if (c->at->kind != ']')
        s.length = parse_long(c);
    fe_expect(c, ']');
    return s;
}

static void parse_variables(front *c, directive *d, listed common)
{
    do {
        listed item = common;
        name *n = fe_expect(c, T_NAME)->name;
        item.symbol = fe_find(c, n);
        if (!item.symbol || item.symbol->kind > SYMBOL_STATIC)
            fe_decline(c, "a clause lists %s, which is not a variable", n->text);
        item.symbol->last_use = c->at;
        item.symbol->assigned |= (item.clauses & (IN_LAST | IN_LINEAR)) != 0;
        fe_note_use_in_tasks(c, item.symbol);
        while (fe_accept(c, '['))
            HL_PUSH(c->heap, item.sections, parse_section(c));
        if (item.clauses == IN_MAP && (c->at->kind == '.' || c->at->kind == T_ARROW))
            while (c->at->kind != ',' && c->at->kind != ')' && c->at->kind != T_END)
                c->at = fe_skip(c->at);
        else
            add_listed(c, d, item);
    } while (fe_accept(c, ','));
}

/* The colon between the brackets that start at `open`, if it is not inside others. */
static const token *find_colon(const token *open)
{
    for (const token *t = open + 1; t < open->partner; t = fe_skip(t))
        if (t->kind == ':')
            return t;
    return NULL;
}

/* ---- Clauses. Each starts after its opening parenthesis. ---- */

static void parse_reduction(front *c, directive *d)
{
    static const struct {
        int kind;
        ir_combiner combiner;
    } operators[] = {{'+', IR_SUM},    {'-', IR_SUM},     {'*', IR_PRODUCT}, {'&', IR_BIT_AND},
                     {'|', IR_BIT_OR}, {'^', IR_BIT_XOR}, {T_AND, IR_ALL},   {T_OR, IR_ANY}};
    if (c->at->kind >= T_NAME && c->at[1].kind == ',') {
        if (c->at->kind != K_DEFAULT)
            run_serially(c, d, "a reduction with", c->at->name->text);
        c->at += 2;
    }
    listed item = {.clauses = IN_REDUCTION, .combiner = fe_is_word(c->at, "min") ? IR_LEAST : IR_GREATEST};
    size_t i = 0;
    while (i < HL_COUNT(operators) && operators[i].kind != c->at->kind)
        i++;
    if (i < HL_COUNT(operators))
        item.combiner = operators[i].combiner;
    else if (c->at->kind != T_NAME)
        fe_unexpected(c);
    else if (!fe_listed("min max ", c->at->name->text))
        run_serially(c, d, "the user-defined reduction", c->at->name->text);
    c->at++;
    fe_expect(c, ':');
    parse_variables(c, d, item);
}

static void parse_linear(front *c, directive *d)
{
    const token *open = c->at - 1, *colon = find_colon(open);
    listed item = {.clauses = IN_LINEAR, .step = fe_integer(c, TYPE_LONG, 1)};
    if (colon) {
        c->at = colon + 1;
        item.step = parse_long(c);
        fe_expect(c, ')');
    }
    c->at = open + (fe_is_word(open + 1, "val") && open[2].kind == '(' ? 3 : 1);
    parse_variables(c, d, item);
    c->at = open->partner;
}

static void parse_if(front *c, directive *d)
{
    const token *first = c->at, *t = first;
    while (t->kind >= T_NAME)
        t++;
    const bool for_one = t > first && t->kind == ':';
    if (for_one)
        c->at = t + 1;
    expr *condition = fe_condition(c, fe_parse_expression(c));
    if (condition->has_effects && (for_one || (d->parts & OMP_SIMD) || !(d->parts & OMP_PARALLEL)))
        run_serially(c, d, "a call in", "if");
    if (!for_one || fe_is_word(first, "parallel"))
        d->condition = condition;
    if ((d->parts & OMP_SIMD) && (!for_one || fe_is_word(first, "simd")))
        d->simd_condition = condition;
}

static void parse_collapse(front *c, directive *d)
{
    const int64_t count = fe_parse_integer(c);
    if (count < 1 || count > MAX_COLLAPSE)
        fe_decline(c, "collapse takes from 1 to %d loops", MAX_COLLAPSE);
    d->collapse = (int)count;
}

static unsigned list_clause(const char *word)
{
    static const char *const words[] = {"private", "firstprivate", "lastprivate", "map", "shared"};
    static const unsigned clauses[] = {IN_PRIVATE, IN_FIRST, IN_LAST, IN_MAP, IN_SHARED};
    for (size_t i = 0; i < HL_COUNT(words); i++)
        if (strcmp(word, words[i]) == 0)
            return clauses[i];
    return 0;
}

static expr **number_clause(directive *d, const char *word)
{
    return strcmp(word, "num_threads") == 0    ? &d->threads
           : strcmp(word, "thread_limit") == 0 ? &d->thread_limit
           : strcmp(word, "filter") == 0       ? &d->filter
                                               : NULL;
}

/* False, with nothing read, for a clause that holds no variables or expressions that matter. */
static bool parse_operands(front *c, directive *d, const char *word)
{
    const token *open = c->at++;
    const unsigned clause = list_clause(word);
    expr **number = number_clause(d, word);
    if (clause) {
        const token *colon = find_colon(open);
        if (colon && clause != IN_MAP)
            run_serially(c, d, "a modifier on", word);
        c->at = (colon ? colon : open) + 1;
        parse_variables(c, d, (listed){.clauses = clause});
    } else if (number) {
        *number = fe_cast(c, fe_parse_expression(c), fe_basic(TYPE_INT));
    } else if (fe_listed("reduction in_reduction task_reduction ", word)) {
        parse_reduction(c, d);
    } else if (strcmp(word, "linear") == 0) {
        parse_linear(c, d);
    } else if (strcmp(word, "if") == 0) {
        parse_if(c, d);
    } else if (strcmp(word, "collapse") == 0) {
        parse_collapse(c, d);
    } else {
        c->at = open;
        return false;
    }
    fe_expect(c, ')');
    return true;
}

static bool *flag_clause(directive *d, const char *word)
{
    return strcmp(word, "nowait") == 0    ? &d->nowait
           : strcmp(word, "read") == 0    ? &d->reads
           : strcmp(word, "write") == 0   ? &d->writes
           : strcmp(word, "capture") == 0 ? &d->captures
                                          : NULL;
}

static void parse_clause(front *c, directive *d)
{
    if (c->at->kind < T_NAME)
        fe_unexpected(c);
    const char *word = c->at++->name->text;
    const token *open = c->at->kind == '(' ? c->at : NULL;
    if (open && parse_operands(c, d, word))
        return;
    bool *flag = flag_clause(d, word);
    if (flag) {
        *flag = true;
    } else if (open && strcmp(word, "schedule") == 0) {
        const token *colon = find_colon(open), *kind = (colon ? colon : open) + 1;
        d->uneven = kind->kind != K_STATIC || kind[1].kind != ')';
    } else if (open && strcmp(word, "default") == 0) {
        d->shares_by_default = true;
        if (!fe_is_word(open + 1, "shared") && !fe_is_word(open + 1, "none"))
            fe_decline(c, "uses a default clause other than shared and none");
    } else if (open && strcmp(word, "bind") == 0) {
        d->binds_to_thread = fe_is_word(open + 1, "thread");
    } else if (strcmp(word, "safelen") == 0) {
        d->not_simd = "safelen allows a dependence between iterations";
    } else if (strcmp(word, "copyin") == 0) {
        fe_decline(c, "uses threadprivate variables");
    } else if (!fe_listed(ignored_clauses, word)) {
        run_serially(c, d, "the clause", word);
    }
    if (open)
        c->at = fe_skip(open);
}

/* ---- Directives ---- */

static bool parse_construct_name(front *c, directive *d)
{
    for (size_t i = 0; i < HL_COUNT(constructs) && c->at->kind >= T_NAME; i++) {
        const char *word = c->at->name->text;
        if (fe_listed(constructs[i].words, word) && (!d->parts || (d->parts & constructs[i].after))) {
            d->parts |= constructs[i].parts;
            if (constructs[i].parts & OMP_SERIAL)
                run_serially(c, d, "the directive", word);
            c->at++;
            return true;
        }
    }
    return false;
}

/* For the rest, running the code in order is enough: ordered, section, flush, scan, cancel and those we do not know. */
static void skip_directive(front *c, directive *d)
{
    if (c->at->kind < T_NAME)
        fe_unexpected(c);
    const char *word = c->at->name->text;
    if (fe_listed("threadprivate metadirective error ", word))
        fe_decline(c, "uses the directive %s", word);
    d->parts = OMP_STANDALONE;
    if (!fe_listed("declare end nothing ", word))
        run_serially(c, d, "the directive", word);
    c->at = d->at->partner;
}

/* `teams` with just a loop construct inside is read as the combined construct. */
static void merge_into_teams(front *c, stmt *teams)
{
    const stmt *inner = fe_unwrapped(teams->body);
    const directive *outer = teams->directive;
    if ((outer->parts & ~(unsigned)OMP_TARGET) != OMP_TEAMS || outer->serial || inner->kind != S_DIRECTIVE ||
        !(inner->directive->parts & (OMP_DISTRIBUTE | OMP_LOOP)))
        return;
    directive *d = inner->directive;
    d->parts |= outer->parts;
    d->thread_limit = outer->thread_limit;
    for (size_t i = 0; i < outer->variables.count; i++)
        add_listed(c, d, outer->variables.at[i]);
    teams->directive = d;
    teams->body = inner->body;
}

stmt fe_parse_directive(front *c)
{
    directive *d = HL_NEW(c->heap, directive, 1);
    *d = (directive){.at = c->at, .collapse = 1, .outer = c->parse.in_directive};
    stmt s = {.kind = S_DIRECTIVE, .at = c->at++, .directive = d, .first_label = c->parse.labels};
    while (parse_construct_name(c, d))
        continue;
    if (!d->parts)
        skip_directive(c, d);
    if (d->parts == OMP_CRITICAL && c->at->kind == '(')
        c->at = fe_skip(c->at);
    while (!fe_accept(c, T_PRAGMA_END))
        if (!fe_accept(c, ','))
            parse_clause(c, d);
    if (d->parts & OMP_STANDALONE)
        return s;

    c->parse.in_directive = d;
    s.body = fe_parse_substatement(c);
    c->parse.in_directive = d->outer;
    for (size_t i = 0; i < d->variables.count; i++) {
        const token *write = d->variables.at[i].symbol->last_write;
        d->variables.at[i].written = write && write > d->at;
    }
    if (d->parts & OMP_ATOMIC)
        fe_match_atomic(c, d, s.body);
    merge_into_teams(c, &s);
    return s;
}
