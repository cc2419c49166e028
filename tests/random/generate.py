"""Makes a random race-free program, in the case format, from a seed."""

import random
from dataclasses import replace

import parallel
from arithmetic import BOOL, I32, I64, U32, U64
from scope import CONSTANT_SIZES, Extent, Program, Scope
from statements import Removable, block, braces

LARGEST_SIZES = [(30011, 3), (20000, 5), (4099, 33), (1025, 70), (257, 257), (130, 600), (9, 5003), (33, 17)]
SMALL_SIZES = [0, 1, 1, 2, 3, 5, 7, 13, 31, 32, 33, 65]

# The headers would take most of the compile time.
PREAMBLE = """\
double fmin(double, double), fmax(double, double), fabs(double), floor(double), ceil(double), trunc(double);
float fminf(float, float), fmaxf(float, float), fabsf(float), floorf(float), ceilf(float), truncf(float);
double rint(double), round(double);
float rintf(float), roundf(float);
int abs(int);
void *memset(void *, int, unsigned long);
#ifdef _OPENMP
#include <omp.h>
#else
#define omp_get_thread_num() 0
#define omp_get_num_threads() 1
#endif
""".splitlines()


class Signature:
    """The kernel's parameters: their C, their words in an `args` line, and the views that they give."""

    def __init__(self, program):
        self.program, self.rng = program, program.rng
        self.declarations = program.size_parameters
        self.words = []  # of name, type, extents and values
        self.views, self.file_scope = [], []

    def add(self, declaration, name, tag, extents, values):
        self.declarations.append(declaration)
        self.words.append((name, tag, extents, values))

    def add_scalar(self):
        view = self.program.variable("c")
        value = self.rng.choice([0, 1, 2, view.low, view.high, self.rng.randint(view.low, view.high)])
        self.add(f"{view.type.c} {view.name}", view.name, view.type.tag, (), value)
        self.views.append(replace(view, writable=self.rng.random() < 0.3))

    def random_extents(self):
        rng, most = self.rng, self.program.most
        if rng.random() < 0.3:
            shapes = ["n m", "n m", "n m", "m n", "n 3", "4 m"] + [f"{b} {b}" for b in "nm" if most[b] < 300]
            return [Extent(base, extra=rng.choice([0, 0, 0, 0, 2])) for base in rng.choice(shapes).split()]
        base = rng.choice(["n"] * 6 + ["m", "m", rng.choice(CONSTANT_SIZES), rng.choice(CONSTANT_SIZES)])
        odd = [Extent(base, extra=rng.randint(1, 4)), Extent(base, times=rng.randint(2, 3)), Extent("n", window="m")]
        return [rng.choice([Extent(base)] * 6 + odd)]

    def add_array(self, view, role):
        rng, name, extents = self.rng, view.root, view.extents
        const = "const " * (role == "in" and rng.random() < 0.5)
        declarator = name + "".join(f"[{extent}]" for extent in extents)
        if len(extents) == 2 and rng.random() < 0.4:
            view = replace(view, pattern=f"{name}[(@) * ({extents[1]}) + (@)]")
            declarator, extents = f"{name}[({extents[0]}) * ({extents[1]})]", [extents]
        if len(extents) == 1 and rng.random() < 0.3:
            declarator = rng.choice([f"*{name}", f"*restrict {name}"])
        values = f"{view.low}..{view.high}" + ",whole" * view.type.real
        self.add(f"{const}{view.type.c} {declarator}", name, view.type.tag, extents, values)
        self.views.append(replace(view, writable=role != "in"))
        self.program.array_parameters.add(name)
        if role == "out":
            self.program.unwritten.add(name)

    def add_twins(self):
        view, other = self.program.variable("a", [Extent("n")]), self.program.name("a")
        self.add_array(view, "inout")
        self.add_array(replace(view, root=other, name=other, pattern=f"{other}[@]"), self.rng.choice(["inout", "out"]))

    def add_structs(self):
        name, extent = self.program.name("r"), Extent(self.rng.choice("nnm"))
        members = [self.program.variable("x", [Extent("3")] * (k == 1)) for k in range(self.rng.randint(2, 3))]
        fields = " ".join(f"{m.type.c} {m.pattern.replace('@', '3')};" for m in members)
        self.file_scope.append(f"typedef struct {{ {fields} }} {name}_t;")
        tag = "{" + ";".join(f"{m.name}:{m.type.tag}{'[3]' * len(m.extents)}" for m in members) + "}"
        self.add(f"{name}_t {name}[{extent}]", name, tag, [extent], "0..9,whole")
        for m in members:
            pattern, extents = f"{name}[@].{m.pattern}", (extent, *m.extents)
            self.views.append(replace(m, root=f"{name}.{m.name}", pattern=pattern, extents=extents, name=""))

    def add_permutation(self, base):
        name = self.program.permutations[base] = self.program.name("order")
        self.add(f"const int {name}[{base}]", name, "i32", [Extent(base)], "0..1,permutation")

    def add_global(self):
        view = self.program.variable("g", self.rng.choice([[], [Extent("8")]]))
        const = self.rng.random() < 0.4
        values = ", ".join(str(self.rng.randrange(10)) for _ in range(7))
        start = f"[8] = {{{values}}}" if view.extents else " = 5"
        self.file_scope.append(f"static {'const ' * const}{view.type.c} {view.name}{start};")
        self.views.append(replace(view, writable=not const, name=view.name if view.extents else ""))

    def args_line(self, n, m):
        sizes = self.program.most | {"n": n, "m": m}

        def count(extent):
            return extent.count(sizes) if isinstance(extent, Extent) else count(extent[0]) * count(extent[1])

        words = [f"{name}:{kind.tag}={sizes[name]}" for name, kind in self.program.size_types.items()]
        for name, tag, extents, values in self.words:
            shape = f"[{','.join(str(count(extent)) for extent in extents)}]" if extents else ""
            words.append(f"{name}:{tag}{shape}={values}")
        return "// args: " + " ".join(words)


def random_signature(program):
    rng, signature = program.rng, Signature(program)
    signature.add_array(program.variable("a", [Extent("n")]), rng.choice(["in", "inout"]))
    for role in ["out", *rng.choices(["in", "inout", "out"], k=rng.randint(1, 3))]:
        kind = BOOL if rng.random() < 0.02 else None
        signature.add_array(program.variable("a", signature.random_extents(), kind), role)
    extras = [
        (0.8, signature.add_scalar),
        (0.3, signature.add_scalar),
        (0.25, signature.add_twins),
        (0.15, signature.add_structs),
        (0.2, signature.add_global),
        (0.3, lambda: signature.add_permutation(rng.choice("nnm"))),
    ]
    for probability, add in extras:
        if rng.random() < probability:
            add()
    return signature


def calling_lines(signature):
    """A bound size has one value, since each other would be compiled afresh."""
    rng, most = signature.rng, signature.program.most
    bound = []
    if rng.random() < 0.45:
        bound = [name for name in ["n", "m", *(word[0] for word in signature.words)] if rng.random() < 0.45]
    arrays = [extents for name, _, extents, _ in signature.words if name in bound]
    lines = []
    for largest in rng.sample([True, False, False, False], 4):
        small = {name: min(rng.choice([*SMALL_SIZES, rng.randint(0, most[name])]), most[name]) for name in "nm"}
        lines.append(most if largest else small)
    for name in "nm":
        if name in bound or f"'{name}'" in repr(arrays):
            value = most[name] if rng.random() < 0.7 else min(rng.choice(SMALL_SIZES), most[name])
            lines = [line | {name: value} for line in lines]
    args = list(dict.fromkeys(signature.args_line(line["n"], line["m"]) for line in lines))
    return args + [f"// bind: {','.join(bound)}"] * bool(bound) + [f"// calls: {3 if bound else 2}"]


def generate(seed, max_size):
    """The program as nested code, for `render`. Neither n nor m is more than `max_size`."""
    rng = random.Random(seed)
    n, m = (min(size, max_size) for size in rng.choice(LARGEST_SIZES))
    program = Program(
        rng,
        most={"n": n, "m": m} | {size: int(size) for size in CONSTANT_SIZES},
        size_types={name: rng.choice([I32] * 6 + [I64, U32, U64]) for name in "nm"},
        budget=max(2000, 5 * (n + 1) * (m + 1)),
        statements_left=rng.choice([4, 8, 12, 18]),
        wants_fault=rng.random() < 0.25,
    )
    signature = random_signature(program)
    calling = calling_lines(signature)
    returns = rng.random() < 0.7
    s = Scope(program, list(signature.views), jumps=("return 7;" if returns else "return;",))
    body = [block(s, 0, 2), Removable(parallel.parallel_loop(s) or []), block(s, 0, 3)]
    if returns:
        scalars = [view.pattern for view in s.views if not view.extents]
        body += ["unsigned long digest = 0;"]
        body += [Removable([f"digest = digest * 31 + (long){scalar};"]) for scalar in scalars] + ["return digest;"]
    return [
        f"// Random program {seed}. The tolerance lets only the sign of a zero differ.",
        "// call: kernel" + " -> u64" * returns,
        calling,
        "// tolerance: 1e-300",
        PREAMBLE,
        signature.file_scope,
        program.helpers,
        f"{'unsigned long' if returns else 'void'} kernel({', '.join(signature.declarations)})",
        braces("", body),
    ]


def walk(code, removed):
    """Every line and every Removable, in order, without the parts whose id is in `removed`."""
    for item in code:
        if isinstance(item, str):
            yield item
        elif id(item) in removed:
            yield from item.stand_in
        else:
            yield from [item] if isinstance(item, Removable) and item else []
            yield from walk(item, removed)


def render(code, removed=frozenset()):
    lines, depth = [], 0
    for line in walk(code, removed):
        if isinstance(line, str):
            depth -= line.startswith("}")
            lines.append("    " * depth + line)
            depth += line.endswith("{")
    return "\n".join(lines) + "\n"
