"""What the code at one place may read and write, and the subscripts and expressions that follow from that."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import arithmetic as ar
from arithmetic import BOOL, F32, F64, I8, I16, I32, I64, U8, U16, U32, U64, Type, Value

TYPES = [I32] * 5 + [U32] * 4 + [F32] * 3 + [F64, F64, I64, U64, U64, I8, U8, I16, U16]
CONSTANT_SIZES = ["3", "4", "8", "16", "37"]


def plus(text, number):
    return f"{text} + {number}" if number > 0 else f"{text} - {-number}" if number else text


class Extent(NamedTuple):
    """times * base + extra + window, where `base` is n, m or a number, and `window` is m or nothing."""

    base: str
    times: int = 1
    extra: int = 0
    window: str = ""

    def __str__(self):
        scaled = f"{self.times} * {self.base}" if self.times > 1 else self.base
        return plus(f"{scaled} + {self.window}" if self.window else scaled, self.extra)

    def count(self, sizes):
        return self.times * sizes[self.base] + self.extra + sizes.get(self.window, 0)

    @property
    def never_empty(self):
        return self.base.isdigit() or self.extra > 0


class Index(NamedTuple):
    """A loop variable, with low <= name <= base + high, and high <= 0."""

    name: str
    type: Type
    base: str
    low: int = 0
    high: int = -1


@dataclass(frozen=True)
class View:
    """A variable, or part of an array. If it is writable, no other thread touches it; if not, no thread writes it."""

    root: str  # views with different roots never overlap
    pattern: str  # has an @ for each free subscript
    type: Type
    low: int  # every store keeps to this range
    high: int
    extents: tuple = ()
    writable: bool = True
    name: str = ""  # if it is the whole of a variable or a one-dimensional array

    @property
    def wraps(self):
        """Sums and bit operations keep it in range."""
        whole = (self.low, self.high) == (self.type.low, self.type.high)
        return whole and self.type != BOOL and (self.type.unsigned or self.type.bits < 32)

    @property
    def pointer(self):
        """Its address, if it is a scalar or a contiguous row."""
        if not self.extents:
            return f"&{self.pattern}"
        for tail in ("[@]", " + (@)]"):
            if len(self.extents) == 1 and self.pattern.endswith(tail):
                head = self.pattern.removesuffix(tail)
                return head if tail == "[@]" else f"(&{head}])"
        return None

    def fix(self, axis, subscript):
        parts = self.pattern.split("@")
        parts[axis : axis + 2] = [parts[axis] + subscript + parts[axis + 1]]
        return replace(self, pattern="@".join(parts), extents=self.extents[:axis] + self.extents[axis + 1 :], name="")


def read_only(views):
    return [replace(view, writable=False) for view in views]


@dataclass
class Program:
    """What all the scopes of one program share."""

    rng: object
    most: dict  # the largest value of each base
    size_types: dict
    budget: int  # the most times that one statement may run
    statements_left: int
    wants_fault: bool
    permutations: dict = field(default_factory=dict)  # for a base, a read-only array
    array_parameters: set = field(default_factory=set)
    helpers: list = field(default_factory=list)
    unwritten: set = field(default_factory=set)  # roots to leave unread until a store, so that some are pure outputs
    reads: set = field(default_factory=set)
    writes: set = field(default_factory=set)
    names: int = 0

    def name(self, stem):
        self.names += 1
        return f"{stem}{self.names}"

    def variable(self, stem, extents=(), kind=None):
        name, kind = self.name(stem), kind or self.rng.choice(TYPES)
        sizes = {F32: [9, 200], F64: [200, 10**6], I32: [100, 30000, 0], I64: [1000, 1 << 40]}
        size = self.rng.choice(sizes.get(kind, [0]))
        low, high = (-size, size) if size else (kind.low, kind.high)
        pattern = name + "[@]" * len(extents)
        return View(name, pattern, kind, low, high, tuple(extents), name=name if len(extents) < 2 else "")

    @property
    def size_parameters(self):
        return [f"{kind.c} {name}" for name, kind in self.size_types.items()]


@dataclass
class Scope:
    program: Program
    views: list
    level: str = "serial"  # or "thread" inside a parallel construct, or "simd"
    indices: tuple = ()
    totals: tuple = ()  # reductions under way
    runs: int = 1  # the most times that code here can run
    depth: int = 0
    jumps: tuple = ()  # statements that may leave this place

    @property
    def rng(self):
        return self.program.rng

    def chance(self, probability):
        return self.rng.random() < probability

    def inner(self, **changes):
        return replace(self, **{"views": list(self.views), "depth": self.depth + 1} | changes)

    def inside_loop(self, index, **changes):
        runs = self.runs * (self.program.most[index.base] + 1)
        return self.inner(indices=(*self.indices, index), runs=runs, **changes)

    def affords(self, base):
        return self.runs * (self.program.most[base] + 1) <= self.program.budget

    def writable(self):
        return [view for view in self.views if view.writable]

    def readable(self):
        return [view for view in self.views if view.root not in self.program.unwritten]

    def recent(self, items):
        """One of `items`, more likely a late one, so that what was just computed gets used."""
        return items[-1 - min(int(self.rng.expovariate(0.6)), len(items) - 1)]

    def distinct_subscript(self, extent, index):
        """A subscript that is in range, and different for each value of `index`."""
        rng, i, base = self.rng, index.name, extent.base
        forms = [plus(i, rng.choice([-index.low, rng.randint(-index.low, extent.extra - 1 - index.high)]))] * 5
        forms += [plus(f"{base} - {i}", rng.randint(index.high, extent.extra - 1 + index.low))]
        if index.high < 0:
            forms += [i, i, f"({i} + {rng.randint(1, 9)}) % {base}"]
            if extent.times > 1:
                forms += [plus(f"{extent.times} * {i}", rng.randrange(extent.times)), f"{base} + {i}"] * 4
            if base in self.program.permutations:
                forms += [f"{self.program.permutations[base]}[{i}]"] * 2
        return rng.choice(forms)

    def subscript(self, extent):
        """Any subscript, and the condition, if any, under which it is in range."""
        rng, base = self.rng, extent.base
        matching = [i for i in self.indices if i.base == base and i.low - i.high > 0]
        if matching and self.chance(0.9):
            return self.subscript_from(extent, self.recent(matching))
        guard = None if matching or extent.never_empty else f"{base} > 0"
        if self.chance(0.55):
            fixed = str(rng.randrange(int(base))) if base.isdigit() else f"{base} / 2"
            return rng.choice(["0", fixed, fixed, f"{extent} - 1"]), guard
        value = ar.as_integer(rng, self.scalar())
        if base.isdigit():
            return ar.fit(rng, value, 0, int(base) - 1).text, None
        if self.chance(0.3):
            return value.text, f"{value.text} >= 0 && {value.text} < {extent}"
        return f"(unsigned){value.text} % ({extent})", guard

    def subscript_from(self, extent, index):
        rng, i, base, reach = self.rng, index.name, extent.base, self.rng.randint(1, 3)
        windows = [j for j in self.indices if j.base == extent.window and j.high < 0]
        if windows and self.chance(0.8):
            return f"{i} + {windows[-1].name}", None
        if index.high == 0 or self.chance(0.6):
            return self.distinct_subscript(extent, index), None
        after = f"{i} + {reach}"
        return rng.choice(
            [
                (f"{i} - {reach}", f"{i} >= {reach}"),
                (f"{i} - {reach}", f"(long){i} - {reach} >= 0"),
                (after, f"{after} < {extent}"),
                (f"{i} + 1", f"{i} != {base} - 1"),
                (f"{i} - 1", i),
                (f"{i} < {reach} ? 0 : {i} - {reach}", None),
                (f"{after} >= {base} ? {base} - 1 : {after}", None),
                (f"({i} + {base} - 1) % {base}", None),
                (f"{i} ^ {reach}", f"({i} ^ {reach}) < {base}"),
                (rng.choice([f"{i} / {reach + 1}", f"{i} >> {reach}", f"{i} & {rng.choice([5, 63, '~3'])}"]), None),
            ]
        )

    def element(self, view):
        """An element's text, and the condition for touching it, which may be empty."""
        guards = []
        while view.extents:
            subscript, guard = self.subscript(view.extents[0])
            view = view.fix(0, subscript)
            guards += [guard] if guard else []
        self.program.reads.add(view.root)
        return view.pattern, " && ".join(guards)

    def load(self, view):
        text, guard = self.element(view)
        value = Value(text, view.type, view.low, view.high)
        return ar.select(self.rng, guard, value, ar.constant(self.rng.randrange(5))) if guard else value

    def scalar(self):
        scalars = [view for view in self.readable() if not view.extents]
        if self.indices and self.chance(0.4):
            index = self.recent(self.indices)
            return Value(index.name, index.type, 0, self.program.most[index.base])
        if scalars and self.chance(0.85):
            return self.load(self.recent(scalars))
        name = self.rng.choice("nm")
        return Value(name, self.program.size_types[name], 0, self.program.most[name])

    def leaf(self):
        arrays = [view for view in self.readable() if view.extents]
        swept = [view for view in arrays if any(i.base == e.base for i in self.indices for e in view.extents)]
        if arrays and self.chance(0.55):
            pool = swept if swept and self.chance(0.75) else arrays
            return self.load(self.recent(pool) if self.chance(0.4) else self.rng.choice(pool))
        if self.chance(0.75):
            return self.scalar()
        kind = self.rng.choice(TYPES)
        return ar.constant(self.rng.choice([1, 2, 3, 7, 100, 255, 65537, kind.high if kind.unsigned else -3]), kind)

    def expression(self, depth=2):
        rng, form = self.rng, self.rng.random()
        if depth == 0 or form < 0.2:
            return self.leaf()
        a = self.expression(depth - 1)
        if form < 0.28:
            return ar.cast(rng, a, rng.choice([*TYPES, BOOL]))
        if form < 0.35:
            return ar.unary(rng, a)
        b = self.expression(depth - 1)
        if form < 0.42:
            return ar.select(rng, self.condition(), a, b)
        op = rng.choice("++-*^") if self.chance(0.65) else rng.choice(list(ar.OPERATORS))
        return ar.OPERATORS[op](rng, op, a, b)

    def condition(self):
        rng = self.rng
        if self.chance(0.15):
            return f"({self.condition()} {rng.choice(['&&', '||'])} {self.condition()})"
        if self.chance(0.5):
            return f"({ar.as_integer(rng, self.leaf()).text} {rng.choice(['& 1', '& 6', '% 3 == 0', '% 5 != 1'])})"
        return ar.compare(rng, rng.choice(ar.COMPARISONS), self.leaf(), self.leaf()).text

    def value_for(self, view, value=None):
        """Text that may be assigned to `view`."""
        value = value or self.expression()
        if (view.low, view.high) != (view.type.low, view.type.high):
            value = ar.fit(self.rng, value, view.low, view.high)
        return ar.convert(self.rng, value, view.type).text
