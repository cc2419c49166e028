"""Serial statements. Code is a list whose items are lines, or lists of the same kind."""

from dataclasses import replace
from itertools import permutations

import arithmetic as ar
from arithmetic import I16, I32, I64, U32, U64
from scope import CONSTANT_SIZES, Extent, Index, plus

MAX_DEPTH = 5
PLANTED = " // fails if "

# Rows of (function, weight at each level, whether it holds other statements). A function returns None to decline.
KINDS = []


class Removable(list):
    """Code that the reducer may replace with `stand_in`: what is left is race-free and defined, if it compiles."""

    def __init__(self, code, stand_in=()):
        super().__init__(code)
        self.stand_in = stand_in


def kind_of_statement(serial, thread, simd, nests=False):
    def register(function):
        KINDS.append((function, {"serial": serial, "thread": thread, "simd": simd}, nests))
        return function

    return register


def statement(s):
    s.program.statements_left -= 1
    may_nest = s.depth < MAX_DEPTH and s.program.statements_left > 0
    weights = [weight[s.level] * (may_nest or not nests) for _, weight, nests in KINDS]
    while True:
        code = s.rng.choices(KINDS, weights)[0][0](s)
        if code:
            return Removable(code)


def block(s, least=1, most=2):
    return [statement(s) for _ in range(s.rng.randint(least, most))]


def braces(head, *body):
    return [f"{head} {{".lstrip(), *body, "}"]


def guarded(guard, code):
    return braces(f"if ({guard})", code) if guard else code


def store(s, view, value=None):
    text = s.value_for(view, value)
    target, guard = s.element(view)
    line = f"{target} = {text};"
    if view.wraps and view.root not in s.program.unwritten and s.chance(0.4):
        term = ar.fit(s.rng, ar.as_integer(s.rng, value or s.expression(1)), -30000, 30000).text
        line = f"{target} {s.rng.choice('++-^|*')}= {term};" if value or s.chance(0.8) else f"{target}++;"
    s.program.writes.add(view.root)
    s.program.unwritten.discard(view.root)
    return guarded(guard, [line])


def publish(s, view):
    """Stores something of `view` elsewhere, so that a mistake in it shows."""
    targets = [target for target in s.writable() if target.root != view.root]
    return Removable(store(s, s.rng.choice(targets), s.load(view)) if targets else [])


def pick_base(s):
    bases = [e.base for view in s.views for e in view.extents for _ in range(1 + 2 * view.writable)] + ["m", "3"]
    bases = [base for base in bases if s.affords(base)]
    return s.rng.choice(bases) if bases else None


def loop_header(s, base, plain=False, outer=None):
    """A loop in OpenMP's canonical form: its Index, its header, and a condition that must hold around it."""
    rng, i = s.rng, s.program.name("i")
    # gcc counts the iterations of a collapsed nest in the type of its widest variable.
    kind = rng.choice([I32] * 6 + [I64, I64, U32, U64] + [I16] * (s.program.most[base] < 150))
    start = f"for ({kind.c} {i} ="
    if outer and outer.base == base and outer.high < 0 and s.chance(0.6):
        first, test = rng.choice([(0, f"< {outer.name}"), (0, f"<= {outer.name}"), (outer.name, f"< {base}")])
        return Index(i, outer.type, base), f"for ({outer.type.c} {i} = {first}; {i} {test}; {i}++)", None
    if plain or s.chance(0.5):
        return Index(i, kind, base), f"{start} 0; {i} < {base}; {rng.choice([f'{i}++', f'++{i}'])})", None
    low, high = rng.choice([(0, -1), (0, -1), (1, -1), (1, -2), (0, -2), (1, 0), (2, -3)])
    step = rng.choice([1, 1, 1, 2, 3, 7])
    unsigned = kind.unsigned or s.program.size_types.get(base, I32).unsigned
    if s.chance(0.35) and (not kind.unsigned or low >= step):
        test = rng.choice([f"{i} >= {low}", f"{i} > {low - 1}"])
        header = f"{start} {plus(base, high)}; {test}; {f'{i}--' if step == 1 else f'{i} -= {step}'})"
    else:
        end, step = plus(base, high + 1), rng.choice([step] * 4 + ["(int)(m % 3 + 1)"])
        test = rng.choice([f"{i} < {end}", f"{i} <= {plus(base, high)}", f"{end} > {i}"])
        header = f"{start} {low}; {test}; {rng.choice([f'{i} += {step}', f'{i} = {i} + {step}'])})"
    return Index(i, kind, base, low, high), header, f"{base} >= {-high}" if unsigned and high else None


def loop_jumps(s, *own):
    return (*own, *(jump for jump in s.jumps if jump not in ("break;", "continue;")))


@kind_of_statement(4, 6, 6)
def assignment(s):
    targets = s.writable()
    return targets and store(s, s.recent(targets) if s.chance(0.5) else s.rng.choice(targets))


@kind_of_statement(2, 3, 3)
def declaration(s):
    view = s.program.variable("v")
    line = f"{view.type.c} {view.name} = {s.value_for(view)};"
    s.views.append(view)
    return [line]


@kind_of_statement(0.5, 0.5, 0.3)
def local_struct(s):
    name = s.program.name("s")
    first, second = s.program.variable("x"), s.program.variable("x", [Extent("3")])
    values = f"{s.value_for(first)}, {{{s.value_for(second, s.leaf())}, 2}}"
    s.views += [replace(v, root=f"{name}.{v.root}", pattern=f"{name}.{v.pattern}", name="") for v in (first, second)]
    return [f"struct {{ {first.type.c} {first.name}; {second.type.c} {second.name}[3]; }} {name} = {{{values}}};"]


@kind_of_statement(2, 1.5, 0.3)
def local_array(s):
    base = s.rng.choice(CONSTANT_SIZES + ["n", "n", "m", "m"] * (s.level != "simd"))
    if not s.affords(base):
        return None
    view = s.program.variable("t", [Extent(base)])
    name, code = view.name, [f"{view.type.c} {view.name}[{base}];"]
    if base.isdigit() and s.chance(0.5):
        values = ", ".join(s.value_for(view, s.leaf()) for _ in range(s.rng.randint(1, 3)))
        code = [f"{view.type.c} {name}[{base}] = {{{values}}};"]
    elif s.chance(0.2):
        code += [f"memset({name}, 0, sizeof {name});"]
    else:
        index, header, _ = loop_header(s, base, plain=True)
        pragmas = {"serial": ["parallel for", "parallel for", "simd", ""], "thread": ["simd", ""], "simd": [""]}
        pragma = s.rng.choice(pragmas[s.level])
        code += [f"#pragma omp {pragma}"] if pragma else []
        code += braces(header, f"{name}[{index.name}] = {s.inside_loop(index).value_for(view)};")
    s.views.append(view)
    return code


@kind_of_statement(0.7, 1, 0.3)
def row_pointer(s):
    rows = [view for view in s.readable() if view.extents and view.pointer]
    if not rows:
        return None
    view, name = s.rng.choice(rows), s.program.name("p")
    extent = view.extents[0]
    skip = s.rng.randint(0, extent.extra)
    s.views.append(replace(view, pattern=f"{name}[@]", name="", extents=(extent._replace(extra=extent.extra - skip),)))
    return [f"{'' if view.writable else 'const '}{view.type.c} *{name} = {plus(view.pointer, skip)};"]


@kind_of_statement(1.5, 2, 1.5, nests=True)
def branch(s):
    code = braces(f"if ({s.condition()})", block(s.inner()))
    return [*code[:-1], "} else {", block(s.inner()), "}"] if s.chance(0.4) else code


@kind_of_statement(0.4, 0.5, 0.3, nests=True)
def switch(s):
    code, chosen = [], ar.as_integer(s.rng, s.leaf())
    for label in s.rng.sample(["case 0:", "case 1:", "case 2: case 3:", "default:"], 3):
        code += braces(label, block(s.inner(jumps=(*s.jumps, "break;")), 1, 1), ["break;"] * s.chance(0.7))
    return braces(f"switch ({chosen.text} & {s.rng.choice([3, 7])})", code)


@kind_of_statement(0.6, 1.2, 0.6)
def jump(s):
    return s.jumps and guarded(f"{s.condition()} && {s.condition()}", [s.rng.choice(s.jumps)])


@kind_of_statement(0.3, 0.4, 0.1, nests=True)
def forward_goto(s):
    label = s.program.name("skip")
    inner = s.inner(jumps=(*s.jumps, f"goto {label};", f"goto {label};"))
    return [braces("", block(inner, 1, 1), Removable(jump(inner)), block(inner, 1, 1)), f"{label}:;"]


def loop_level(s, base):
    """Parallel constructs stay out of long serial loops, where their barriers would take all the time."""
    return "thread" if s.level == "serial" and s.runs * s.program.most[base] > 40 else s.level


@kind_of_statement(2, 3, 1, nests=True)
def serial_loop(s):
    base = pick_base(s)
    if not base:
        return None
    index, header, guard = loop_header(s, base, outer=s.indices[-1] if s.indices else None)
    if s.chance(0.15):
        first, end = (f"(unsigned){ar.as_integer(s.rng, s.leaf()).text} % ({base} + 1u)" for _ in range(2))
        i = index.name
        index, guard = Index(i, I32, base), None
        header = f"for (int {i} = {first}, {i}_end = {end}; {i} < {i}_end; {i}++)"
    inner = s.inside_loop(index, jumps=loop_jumps(s, "break;", "continue;"), level=loop_level(s, base))
    return guarded(guard, braces(header, block(inner, 1, 3)))


@kind_of_statement(2, 0.6, 0.2, nests=True)
def time_steps(s):
    base = s.rng.choice(["3", "4"])
    if not s.affords(base):
        return None
    t = s.program.name("step")
    inner = s.inside_loop(Index(t, I32, base), jumps=loop_jumps(s, "break;", "continue;"), level=loop_level(s, base))
    body, go_on = block(inner, 1, 3), s.condition()
    if s.chance(0.5):
        return [f"int {t} = 0;", "do {", body, f"}} while (++{t} < {base} && {go_on});"]
    return [f"int {t} = -1;", braces(f"while (++{t} < {base} && ({t} < 1 || {go_on}))", body)]


@kind_of_statement(0.7, 1, 0.2, nests=True)
def walking_loop(s):
    """A pointer and a counter that advance beside the loop's variable."""
    rows = [view for view in s.readable() if view.extents and view.pointer and s.affords(view.extents[0].base)]
    if not rows:
        return None
    view, i, k, p = s.rng.choice(rows), s.program.name("i"), s.program.name("k"), s.program.name("p")
    base = view.extents[0].base
    inner = s.inside_loop(Index(i, I32, base), jumps=loop_jumps(s, "break;", "continue;"), level=loop_level(s, base))
    inner.indices += (Index(k, I32, base),)
    inner.views.append(replace(view, pattern=f"(*{p})", name="", extents=()))
    test = s.rng.choice([f"{i} < {base}", f"{i} != {base}", f"{p} < {view.pointer} + {base}"])
    body = [block(inner, 1, 3), f"{k} += {s.rng.choice(['1', '!' + inner.condition()])};"]
    return [
        f"{'' if view.writable else 'const '}{view.type.c} *{p} = {view.pointer};",
        braces(f"for (int {i} = 0, {k} = 0; {test}; {i}++, {p}++)", body),
    ]


@kind_of_statement(1.5, 0.3, 0)
def write_in_pieces(s):
    """Writes the ends of an array apart from its middle, and may leave a gap."""
    rows = [view for view in s.writable() if len(view.extents) == 1 and s.affords(view.extents[0].base)]
    if not rows:
        return None
    view = s.rng.choice([view for view in rows if view.root in s.program.unwritten] or rows)
    extent, index = view.extents[0], Index(s.program.name("i"), I32, view.extents[0].base)
    others = s.inner(views=[other for other in s.views if other.root != view.root])
    cut, i = s.rng.choice(["1", f"({extent}) / 2"]), index.name
    if extent == Extent(extent.base):
        others = others.inside_loop(index)
    pieces = []
    for first, end in (("0", cut), (cut, f"{extent} - 1"), (f"{extent} - 1", str(extent))):
        first = plus(first, int(s.chance(0.1)))
        line = f"{view.fix(0, i).pattern} = {others.value_for(view)};"
        pragma = ["#pragma omp parallel for"] * (s.level == "serial" and s.chance(0.6))
        pieces.append(Removable([pragma, braces(f"for (int {i} = {first}; {i} < {end}; {i}++)", line)]))
    if view.pointer and s.chance(0.3):
        pieces[0] = Removable([f"memset({view.pointer}, 0, sizeof({view.type.c}) * ({cut}));"])
    s.program.writes.add(view.root)
    s.program.unwritten.discard(view.root)
    return guarded(f"{extent} > 0", s.rng.sample(pieces, 3))


def twins(views):
    """The pairs of rows that one pointer could stand for."""
    rows = [view for view in views if view.extents and view.pointer]
    return [(a, b) for a, b in permutations(rows, 2) if a.root != b.root and alike(a, b)]


def alike(a, b):
    return (a.type, a.high, a.extents) == (b.type, b.high, b.extents)


@kind_of_statement(1.5, 0.5, 0, nests=True)
def pointer_choice(s):
    pairs = twins(s.writable())
    if not pairs:
        return None
    (a, b), p = s.rng.choice(pairs), s.program.name("p")
    line = f"{a.type.c} *{p} = {s.condition()} ? {a.pointer} : {b.pointer};"
    s.program.writes |= {a.root, b.root}
    views = [view for view in s.views if view.root not in (a.root, b.root)]
    return [line, braces("", block(s.inner(views=[*views, replace(a, root=p, pattern=f"{p}[@]", name="")])))]


@kind_of_statement(5, 0.5, 0, nests=True)
def pointer_swap(s):
    pairs = twins(s.writable())
    if not pairs or not s.affords("4"):
        return None
    pair, t = s.rng.choice(pairs), s.program.name("step")
    p, q, c = s.program.name("p"), s.program.name("p"), pair[0].type.c
    roots = {view.root for view in pair}
    s.program.writes |= roots
    s.program.reads |= roots
    views = [view for view in s.views if view.root not in roots]
    views += [replace(pair[0], root=name, pattern=f"{name}[@]", name="", writable=name == q) for name in (p, q)]
    inner = s.inside_loop(Index(t, I32, "4"), views=views, jumps=loop_jumps(s, "break;"), level=loop_level(s, "4"))
    steps = ar.fit(s.rng, ar.as_integer(s.rng, s.scalar()), 0, 3).text
    swap = f"{c} *old = {p}; {p} = {q}; {q} = old;"
    return [
        f"{c} *{p} = {pair[0].pointer}, *{q} = {pair[1].pointer};",
        braces(f"for (int {t} = 0; {t} <= {steps}; {t}++)", block(inner, 1, 2), swap),
    ]


def call_helper(s, make_body, returns):
    """Writes a function that takes some of what `s` can reach, and returns the text that calls it."""
    program, name = s.program, s.program.name("helper")
    parameters, arguments, views = program.size_parameters, ["n", "m"], []
    for array in program.permutations.values():
        parameters, arguments = [*parameters, f"const int *{array}"], [*arguments, array]
    reachable = list({view.root: view for view in s.views if view.pointer}.values())
    for view in s.rng.sample(reachable, min(len(reachable), 4)):
        p, c = program.name("q"), view.type.c if view.writable else f"const {view.type.c}"
        length = s.rng.choice([f"*{p}", f"{p}[]", f"{p}[{view.extents[0]}]"]) if view.extents else f"*{p}"
        parameters, arguments = [*parameters, f"{c} {length}"], [*arguments, view.pointer]
        views.append(replace(view, pattern=f"{p}[@]" if view.extents else f"(*{p})", name=""))
    indices = tuple(index._replace(name=program.name("k")) for index in s.indices[-2:])
    parameters += [f"{index.type.c} {index.name}" for index in indices]
    arguments += [index.name for index in s.indices[-2:]]
    body = make_body(s.inner(views=views, indices=indices, totals=(), jumps=()))
    head = f"static {s.rng.choice(['', 'inline '])}{returns} {name}({', '.join(parameters)})"
    program.helpers.append(Removable([head, braces("", body), ""]))
    return f"{name}({', '.join(arguments)})"


@kind_of_statement(1.5, 1.5, 0.7, nests=True)
def helper(s):
    result = s.program.variable("v")

    def body(inner):
        inner.jumps = (f"return {inner.value_for(result, inner.scalar())};",)
        return [block(inner, 1, 3), f"return {inner.value_for(result)};"]

    call = call_helper(s, body, result.type.c)
    code = [f"{result.type.c} {result.name} = {call};", publish(s, result)]
    s.views.append(result)
    return code


def near_miss(s, extent, distinct=False):
    """A subscript that may well be out of range; if `distinct`, a different one in each iteration."""
    matching = [index.name for index in s.indices if index.base == extent.base]
    data = "2" if distinct else f"(long){ar.fit(s.rng, ar.as_integer(s.rng, s.leaf()), -50, 50).text}"
    if not matching:
        return s.rng.choice([str(extent), data])
    i = matching[-1]
    return s.rng.choice([f"{i} + {extent.extra + 1}", f"(long){i} - 1", f"{extent} - {i}", f"2 * {i}", f"{i} + {data}"])


def outside(subscript, extent):
    return f"{PLANTED}(unsigned long)({subscript}) >= (unsigned long)({extent})"


@kind_of_statement(3, 20, 20)
def planted_fault(s):
    """One line that fails if its comment's condition holds. Where that never happens, the program must succeed."""
    arrays = [view for view in s.views if view.name and view.extents]
    # A load whose value reaches no argument may be dropped, and its check with it.
    targets = [view for view in s.writable() if view.root in s.program.array_parameters]
    if not s.program.wants_fault or not arrays or not targets:
        return None
    s.program.wants_fault = False
    array, target = s.rng.choice(arrays), s.rng.choice(targets)
    subscript = near_miss(s, array.extents[0])
    s.program.reads.add(array.root)
    if array.writable and s.chance(0.4):
        s.program.writes.add(array.root)
        return [f"{array.name}[{subscript}] = 1;{outside(subscript, array.extents[0])}"]
    if s.chance(0.35):
        divisor = f"((int){ar.fit(s.rng, ar.as_integer(s.rng, s.leaf()), 0, 7).text} - {s.rng.randrange(3)})"
        value, comment = ar.Value(f"(99 {s.rng.choice('/%')} {divisor})", I32, -99, 99), f"{PLANTED}{divisor} == 0"
    else:
        value = ar.Value(f"{array.name}[{subscript}]", array.type, array.low, array.high)
        comment = outside(subscript, array.extents[0])
    text, guard = s.element(target)
    s.program.writes.add(target.root)
    return guarded(guard, [f"{text} = {s.value_for(target, value)};{comment}"])
