#include "compile/front/library.h"

#include "compile/front/parse.h"

#include <string.h>

typedef struct intrinsic {
    const char *words;
    /* The result, then the parameters: v void, i int, l long, L long long, u unsigned long, p void *, . any more, and
     * r, which is double, or float for the name with an f after it. */
    const char *signature;
    value (*lower)(front *c, const char *word, const expr *call);
} intrinsic;

const char *fe_after_builtin_prefix(const char *word)
{
    const size_t length = strlen("__builtin_");
    return strncmp(word, "__builtin_", length) == 0 ? word + length : NULL;
}

/* ---- Lowering ---- */

static value nothing(const expr *call)
{
    return (value){call->type};
}

static value call_by_name(front *c, const char *word, const expr *call)
{
    const value *arguments = fe_arguments(c, call);
    ir_expr shape = {.op = IR_CALL, .type = fe_ir_type(c, call->type), .name = hl_heap_printf(c->f->heap, "%s", word)};
    for (size_t i = 0; i < call->argument_count; i++)
        shape.operands[i] = arguments[i].real;
    return (value){call->type, ir_build(c->f, shape)};
}

static value reinterpret(front *c, const char *word, const expr *call)
{
    (void)word;
    const ir_expr *number = fe_evaluate(c, call->arguments[0]).real;
    const ir_type bits = number->type == IR_F32 ? IR_I32 : IR_I64;
    return (value){call->type, ir_convert(c->f, IR_I64, ir_reinterpret(c->f, bits, number))};
}

static value ignore(front *c, const char *word, const expr *call)
{
    (void)word;
    for (size_t i = 0; i < call->argument_count; i++)
        fe_discard(c, call->arguments[i]);
    return nothing(call);
}

static value first_argument(front *c, const char *word, const expr *call)
{
    (void)word;
    return fe_arguments(c, call)[0];
}

static value fail(front *c, const char *word, const expr *call)
{
    const expr *subject = call->argument_count ? fe_unconverted(call->arguments[0]) : NULL;
    const char *text = NULL;
    if (subject && subject->kind == E_ADDRESS && subject->a->kind == E_STRING)
        text = hl_heap_printf(c->f->heap, "assertion failed: %s", subject->a->bytes);
    else
        text = hl_heap_printf(c->f->heap, "the kernel called %s()", word);
    fe_emit(c, (ir_stmt){.kind = IR_FAIL, .text = text});
    return nothing(call);
}

static value ask_team(front *c, const char *word, const expr *call)
{
    const ir_op op = strcmp(word, "omp_get_thread_num") == 0    ? IR_THREAD
                     : strcmp(word, "omp_get_num_threads") == 0 ? IR_TEAM
                                                                : IR_MAX_TEAM;
    if (c->out->team_size && strcmp(word, "omp_get_max_threads") == 0)
        return (value){call->type, c->out->team_size};
    return (value){call->type, ir_build(c->f, (ir_expr){.op = op, .type = IR_I32})};
}

/* Inside a region it sizes only nested teams, which matters only to code that asks about them. */
static value set_team(front *c, const char *word, const expr *call)
{
    if (!c->out->team_size || (c->out->around.region && !c->asks_for_threads))
        return ignore(c, word, call);
    if (c->out->around.region)
        fe_decline(c, "calls %s inside a parallel region", word);
    const ir_expr *wanted = fe_evaluate(c, call->arguments[0]).real;
    wanted = ir_binary(c->f, IR_MAX, fe_share(c, wanted), ir_int(c->f, IR_I32, 1));
    /* A lone call that every later statement follows needs no variable, so a constant stays one. */
    const frame *here = c->out->frame;
    if (here->is_kernel && here->returning && c->out->list == &here->returning->target->body &&
        call->a->kind == E_SYMBOL && call->a->symbol->other_uses == 1 && !call->a->symbol->address_taken)
        c->out->team_size = fe_hold(c, wanted);
    else
        fe_assign(c, c->out->team_size->var, wanted);
    return nothing(call);
}

/* An integer as a 128-bit one. */
typedef struct wide {
    const ir_expr *low, *high;
} wide;

static wide widen(front *c, const ir_expr *e)
{
    e = fe_hold(c, e);
    const ir_expr *sign = ir_binary(c->f, IR_SHR, ir_convert(c->f, IR_I64, e), ir_int(c->f, IR_I32, 63));
    return (wide){ir_convert(c->f, IR_U64, e),
                  ir_is_signed(e->type) ? ir_convert(c->f, IR_U64, sign) : ir_int(c->f, IR_U64, 0)};
}

static value check_overflow(front *c, const char *word, const expr *call)
{
    const type *to = call->argument_count == 3 && call->arguments[2]->type->kind == TYPE_POINTER
                         ? call->arguments[2]->type->base
                         : NULL;
    if (!to || !fe_is_integer(to) || !fe_is_integer(call->arguments[0]->type) ||
        !fe_is_integer(call->arguments[1]->type))
        fe_decline(c, "%s needs two integers and a pointer to one", word);
    const value *arguments = fe_arguments(c, call);
    const wide a = widen(c, arguments[0].real), b = widen(c, arguments[1].real);
    const ir_op op = strstr(word, "add") ? IR_ADD : strstr(word, "sub") ? IR_SUB : IR_MUL;
    const ir_expr *low = fe_hold(c, ir_binary(c->f, op, a.low, b.low)), *high;
    if (op == IR_MUL) {
        high = ir_build(c->f, (ir_expr){.op = IR_CALL, .type = IR_U64, .name = "hl_mulhi", .operands = {a.low, b.low}});
        high = ir_binary(
            c->f, IR_ADD, high,
            ir_binary(c->f, IR_ADD, ir_binary(c->f, IR_MUL, a.high, b.low), ir_binary(c->f, IR_MUL, a.low, b.high)));
    } else {
        const ir_expr *carry = op == IR_ADD ? ir_binary(c->f, IR_LT, low, a.low) : ir_binary(c->f, IR_LT, a.low, b.low);
        high = ir_binary(c->f, op, ir_binary(c->f, op, a.high, b.high), ir_convert(c->f, IR_U64, carry));
    }
    const ir_expr *result = fe_hold(c, ir_convert(c->f, fe_ir_type(c, to), low));
    const wide kept = widen(c, result);
    fe_store(c, fe_in_memory(c, to, arguments[2].real), (value){to, result});
    return (value){call->type, ir_binary(c->f, IR_OR, ir_binary(c->f, IR_NE, kept.low, low),
                                         ir_binary(c->f, IR_NE, kept.high, high))};
}

/* The mathematical functions are those that both glibc and CUDA have. */
static const intrinsic intrinsics[] = {
    {"acos acosh asin asinh atan atanh cbrt ceil cos cosh erf erfc exp exp10 exp2 expm1 fabs floor j0 j1 lgamma log "
     "log10 log1p log2 logb nearbyint rint round sin sinh sqrt tan tanh tgamma trunc y0 y1 ",
     "rr", call_by_name},
    {"atan2 copysign fdim fmax fmin fmod hypot nextafter pow remainder ", "rrr", call_by_name},
    {"fma ", "rrrr", call_by_name},
    {"ldexp scalbn ", "rri", call_by_name},
    {"jn yn ", "rir", call_by_name},
    {"ilogb ", "ir", call_by_name},
    {"lrint lround ", "lr", call_by_name},
    {"llrint llround ", "Lr", call_by_name},
    {"hl_popcount hl_clz hl_ctz ", "iu", call_by_name},
    {"hl_bswap ", "uu", call_by_name},
    {"hl_bits ", "lr", reinterpret},
    {"memcpy memmove ", "pppu", fe_lower_memcpy},
    {"memset ", "ppiu", fe_lower_memset},
    {"__builtin_assume_aligned ", "pp.", first_argument},
    {"__builtin_prefetch __builtin_assume omp_set_dynamic omp_set_nested omp_set_schedule omp_set_max_active_levels ",
     "v.", ignore},
    {"__assert_fail abort exit _Exit _exit __builtin_trap __builtin_unreachable ", "v.", fail},
    {"omp_get_thread_num omp_get_num_threads omp_get_max_threads omp_get_num_procs ", "i", ask_team},
    {"omp_set_num_threads ", "vi", set_team},
    {"__builtin_add_overflow __builtin_sub_overflow __builtin_mul_overflow ", "i.", check_overflow},
};

/* ---- Finding ---- */

static const char *without_last_letter(front *c, const char *word, char letter)
{
    const size_t length = strlen(word);
    return length > 1 && word[length - 1] == letter ? fe_name(c, word, length - 1)->text : NULL;
}

static const type *letter_type(front *c, char letter, bool is_float)
{
    static const type_kind kinds[] = {
        ['i'] = TYPE_INT, ['l'] = TYPE_LONG, ['L'] = TYPE_LLONG, ['u'] = TYPE_ULONG, ['v'] = TYPE_VOID};
    if (letter == 'p')
        return fe_pointer_to(c, fe_basic(TYPE_VOID));
    return fe_basic(letter != 'r' ? kinds[(int)letter] : is_float ? TYPE_FLOAT : TYPE_DOUBLE);
}

static symbol *intrinsic_symbol(front *c, const name *n, const intrinsic *row, bool is_float)
{
    prototype *p = HL_NEW(c->heap, prototype, 1);
    for (const char *letter = row->signature + 1; *letter; letter++)
        if (*letter == '.')
            p->variadic = true;
        else
            HL_PUSH(c->heap, p->params, fe_new_symbol(c, SYMBOL_LOCAL, NULL, letter_type(c, *letter, is_float)));
    symbol *s =
        fe_new_symbol(c, SYMBOL_FUNCTION, NULL, fe_function_of(c, letter_type(c, row->signature[0], is_float), p));
    s->name = n;
    s->intrinsic = row;
    s->is_pure = row->lower == call_by_name || row->lower == reinterpret || row->lower == ask_team;
    c->asks_for_threads |= row->lower == ask_team;
    c->sets_threads |= row->lower == set_team;
    return s;
}

static symbol *prelude_symbol(front *c, const name *n)
{
    symbol *s = fe_entry_symbol(c, n->library);
    s->is_pure = true;
    for (size_t i = 0; i < s->type->prototype->params.count; i++)
        s->is_pure &= s->type->prototype->params.at[i]->type->kind != TYPE_POINTER;
    return s;
}

static symbol *find_function(front *c, name *n)
{
    if (n->library)
        return prelude_symbol(c, n);
    const char *stem = without_last_letter(c, n->text, 'f');
    for (const intrinsic *row = intrinsics; row < intrinsics + HL_COUNT(intrinsics); row++) {
        const bool is_float = stem && strchr(row->signature, 'r') && fe_listed(row->words, stem);
        if (is_float || fe_listed(row->words, n->text))
            return intrinsic_symbol(c, n, row, is_float);
    }
    const char *plain = fe_after_builtin_prefix(n->text);
    return plain && !fe_after_builtin_prefix(plain) ? fe_library_function(c, fe_name(c, plain, strlen(plain))) : NULL;
}

symbol *fe_library_function(front *c, name *n)
{
    if (!n->external)
        n->external = find_function(c, n);
    return n->external;
}

value fe_call_intrinsic(front *c, const symbol *function, const expr *call)
{
    const prototype *p = function->type->prototype;
    bool fits = p->variadic ? call->argument_count >= p->params.count : call->argument_count == p->params.count;
    for (size_t i = 0; fits && i < p->params.count; i++)
        fits = call->arguments[i]->type->kind == p->params.at[i]->type->kind &&
               !fe_is_function_pointer(call->arguments[i]->type);
    if (!fits || call->type->kind != function->type->base->kind)
        fe_decline(c, "calls %s through a pointer of another type", function->name->text);
    return function->intrinsic->lower(c, function->name->text, call);
}

value fe_call_library(front *c, const char *word, const value *arguments, size_t count)
{
    return fe_inline(c, fe_library_function(c, fe_name(c, word, strlen(word))), arguments, count);
}

bool fe_is_harmless(front *c, name *n)
{
    static const char others[] =
        "malloc calloc realloc free aligned_alloc posix_memalign memalign alloca qsort bsearch div ldiv lldiv rand_r "
        "memchr strchr strrchr strstr strcpy strncpy strcat strncat strspn strcspn strpbrk strnlen strdup strtol "
        "strtoul strtod strtof atoi atol atof snprintf sprintf tolower toupper isalpha isdigit isalnum isspace isupper "
        "islower __errno_location __ctype_b_loc __ctype_tolower_loc __ctype_toupper_loc offsetof types_compatible_p "
        "choose_expr constant_p complex expect tgmath inf huge_val nan remquo scalbln nexttoward cproj ctan ctanh "
        "casin "
        "cacos catan casinh cacosh catanh va_start va_arg va_end va_copy shuffle convertvector ";
    const char *plain = fe_after_builtin_prefix(n->text), *word = plain ? plain : n->text;
    if (fe_listed("exit _Exit _exit ", word))
        return false;
    if (strncmp(word, "omp_", 4) == 0 || (plain && strncmp(word, "ia32_", 5) == 0 && strncmp(word, "ia32_rd", 7) != 0))
        return true;
    const char *versions[] = {n->text, word, without_last_letter(c, word, 'f'), without_last_letter(c, word, 'l')};
    for (size_t i = 0; i < HL_COUNT(versions); i++) {
        if (!versions[i])
            continue;
        if (fe_listed(others, versions[i]) || fe_name(c, versions[i], strlen(versions[i]))->library)
            return true;
        for (size_t k = 0; k < HL_COUNT(intrinsics); k++)
            if (fe_listed(intrinsics[k].words, versions[i]))
                return true;
    }
    return false;
}
