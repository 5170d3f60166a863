"""re, for the short ASCII strings that name layers and describe blocks.

A pattern becomes a program for a backtracking machine. Flags, look-around and back-references give
an unknown, as does any other text.
"""

from typing import Any

import _gradcc

_DIGITS = "0123456789"
_LOWER = "abcdefghijklmnopqrstuvwxyz"
_ASCII = "".join(map(chr, range(1, 128)))
_KINDS = {
    "d": _DIGITS,
    "w": _DIGITS + _LOWER + _LOWER.upper() + "_",
    "s": " \t\n\r\f\v\x1c\x1d\x1e\x1f",
}
_COUNTS = {"*": (0, None), "+": (1, None), "?": (0, 1)}
_UNSUPPORTED = "this use of re is not supported; use str's methods, or write the value out"

Program = list[tuple[Any, ...]]  # jumps are relative


def _others(characters: str) -> str:
    return "".join(each for each in _ASCII if each not in characters)


def _is_plain(text: Any) -> bool:
    is_text = _gradcc.is_known(text) and isinstance(text, str)
    return is_text and all(each in _ASCII for each in text)


class _Parser:
    """Each part gives its program, and whether that can match nothing."""

    def __init__(self, text: str) -> None:
        self.text, self.at, self.groups, self.is_supported = text, 0, 0, True
        self.names: dict[str, int] = {}

    def take(self, start: str) -> bool:
        found = self.text[self.at : self.at + len(start)] == start
        self.at += len(start) * found
        return found

    def next(self) -> str:
        self.is_supported &= self.at < len(self.text)
        self.at += 1
        return self.text[self.at - 1 : self.at]

    def until(self, end: str) -> str:
        text, found, _ = self.text[self.at :].partition(end)
        self.is_supported &= bool(found)
        self.at += len(text) + 1
        return text

    def choices(self) -> tuple[Program, bool]:
        program: Program = []
        may_be_empty = True
        while self.at < len(self.text) and self.text[self.at] not in "|)":
            part, is_optional = self.repeated(*self.atom())
            program += part
            may_be_empty &= is_optional
        if not self.take("|"):
            return program, may_be_empty
        rest, is_optional = self.choices()
        fork = ("fork", 1, len(program) + 2)
        return [fork, *program, ("jump", len(rest) + 1), *rest], may_be_empty or is_optional

    def escape(self) -> str:
        letter = self.next()
        if letter.lower() in _KINDS:
            return _KINDS[letter] if letter in _KINDS else _others(_KINDS[letter.lower()])
        self.is_supported &= letter == "_" or letter not in _KINDS["w"]
        return letter

    def members(self) -> str:
        is_negated, characters = self.take("^"), ""
        while self.is_supported and not (characters and self.take("]")):
            member = self.escape() if self.take("\\") else self.next()
            if self.text[self.at : self.at + 2] != "-]" and self.take("-"):
                last = self.next()
                self.is_supported &= len(member) == 1 and member <= last != "\\"
                member = "".join(each for each in _ASCII if member <= each <= last)
            characters += member
        return _others(characters) if is_negated else characters

    def group(self) -> tuple[Program, bool]:
        number = None if self.take("?:") else self.groups + 1
        self.groups = number or self.groups
        if number and self.take("?P<"):
            self.names[self.until(">")] = number
        program, may_be_empty = self.choices()
        self.is_supported &= self.take(")")
        if number:
            program = [("mark", 2 * number), *program, ("mark", 2 * number + 1)]
        return program, may_be_empty

    def atom(self) -> tuple[Program, bool]:
        symbol = self.next()
        if symbol == "(":
            return self.group()
        if symbol in "^$":
            return [(symbol,)], True
        self.is_supported &= symbol not in "*+?{"
        if symbol in "[\\":
            return [("among", self.members() if symbol == "[" else self.escape())], False
        return [("among", _ASCII.replace("\n", "") if symbol == "." else symbol)], False

    def count(self) -> tuple[int, int | None] | None:
        if self.text[self.at : self.at + 1] in _COUNTS:
            return _COUNTS[self.next()]
        if not self.take("{"):
            return None
        least, comma, most = self.until("}").partition(",")
        self.is_supported &= (least + most).isdigit()
        if not self.is_supported:
            return None
        return int(least or 0), int(most) if most else None if comma else int(least)

    def repeated(self, part: Program, may_be_empty: bool) -> tuple[Program, bool]:
        count = self.count()
        if count is None:
            return part, may_be_empty
        least, most = count
        self.is_supported &= not may_be_empty or most == 1
        order = -1 if self.take("?") else 1
        rest: Program = []
        if most is None:
            rest = [("fork", *(1, len(part) + 2)[::order]), *part, ("jump", -len(part) - 1)]
        for _ in range((most or 0) - least):
            rest = [("fork", *(1, len(part) + len(rest) + 1)[::order]), *part, *rest]
        return part * least + rest, may_be_empty or not least


def _is_at(anchor: str, string: str, at: int) -> bool:
    return (anchor == "^" and not at) or (anchor == "$" and string[at:] in ("", "\n"))


class _Partial:
    def __getattr__(self, name: str) -> Any:
        return _gradcc.unknown(_UNSUPPORTED)


class Match(_Partial):
    def __init__(self, string: str, marks: list[int], names: dict[str, int]) -> None:
        self.string, self._marks, self._names = string, marks, names

    def span(self, group: Any = 0) -> tuple[int, int]:
        number = self._names.get(group, group)
        return self._marks[2 * number], self._marks[2 * number + 1]

    def start(self, group: Any = 0) -> int:
        return self.span(group)[0]

    def end(self, group: Any = 0) -> int:
        return self.span(group)[1]

    def __getitem__(self, group: Any) -> Any:
        start, end = self.span(group)
        return None if end < 0 else self.string[start:end]

    def group(self, first: Any = 0, *more: Any) -> Any:
        return tuple(self[each] for each in (first, *more)) if more else self[first]

    def groups(self, default: Any = None) -> tuple[Any, ...]:
        found = (self[number] for number in range(1, len(self._marks) // 2))
        return tuple(default if text is None else text for text in found)

    def groupdict(self) -> dict[str, Any]:
        return {name: self[name] for name in self._names}


def _on_plain_text(method: Any) -> Any:
    def checked(self: Any, string: Any, *more: Any, **options: Any) -> Any:
        if _is_plain(string):
            return method(self, string, *more, **options)
        return _gradcc.unknown(_UNSUPPORTED)

    return checked


class Pattern(_Partial):
    def __init__(self, parser: _Parser, program: Program) -> None:
        self.pattern, self.groups, self._names = parser.text, parser.groups, parser.names
        self._program = program

    def _run(self, string: str, start: int, least_end: int) -> Match | None:
        pending = [(0, start, [start] + [-1] * (2 * self.groups + 1))]
        while pending:
            place, at, marks = pending.pop()
            while place < len(self._program):
                kind, *operands = self._program[place]
                if kind == "fork":
                    pending.append((place + operands[1], at, marks))
                elif kind == "mark":
                    marks = marks[: operands[0]] + [at] + marks[operands[0] + 1 :]
                elif kind == "among" and at < len(string) and string[at] in operands[0]:
                    at += 1
                elif kind != "jump" and not _is_at(kind, string, at):
                    break
                place += operands[0] if kind in ("fork", "jump") else 1
            if place == len(self._program) and at >= least_end:
                return Match(string, [start, at] + marks[2:], self._names)
        return None

    def _all(self, string: str, most: int = 0) -> list[Match]:
        found: list[Match] = []
        start = least_end = 0
        while start <= len(string) and (not most or len(found) < most):
            each = self._run(string, start, least_end)
            if each is None:
                start += 1
            else:
                found.append(each)
                least_end = each.end() + (each.end() == start)  # one empty match in a place
                start = each.end()
        return found

    @_on_plain_text
    def match(self, string: str) -> Match | None:
        return self._run(string, 0, 0)

    @_on_plain_text
    def fullmatch(self, string: str) -> Match | None:
        return self._run(string, 0, len(string))

    @_on_plain_text
    def search(self, string: str) -> Match | None:
        return (*self._all(string, 1), None)[0]

    @_on_plain_text
    def findall(self, string: str) -> list[Any]:
        found = (each.groups("") or (each[0],) for each in self._all(string))
        return [texts if len(texts) > 1 else texts[0] for texts in found]

    @_on_plain_text
    def split(self, string: str, maxsplit: int = 0) -> list[Any]:
        parts, start = [], 0
        for each in self._all(string, maxsplit):
            parts += [string[start : each.start()], *each.groups()]
            start = each.end()
        return [*parts, string[start:]]

    def sub(self, repl: Any, string: Any, count: int = 0) -> Any:
        is_literal = _is_plain(repl) and "\\" not in repl
        if not _is_plain(string) or not (is_literal or (_gradcc.is_known(repl) and callable(repl))):
            return _gradcc.unknown(_UNSUPPORTED)
        text, start = "", 0
        for each in self._all(string, count):
            text += string[start : each.start()] + (repl if is_literal else repl(each))
            start = each.end()
        return text + string[start:]


def compile(pattern: Any, flags: Any = None) -> Any:
    has_flags = not _gradcc.is_known(flags) or flags
    if not has_flags and _gradcc.is_known(pattern) and isinstance(pattern, Pattern):
        return pattern
    if not has_flags and _is_plain(pattern):
        parser = _Parser(pattern)
        program = parser.choices()[0]
        if parser.is_supported and parser.at == len(pattern):
            return Pattern(parser, program)
    return _gradcc.unknown(_UNSUPPORTED)


def _of_pattern(name: str) -> Any:
    return lambda pattern, string, flags=None: getattr(compile(pattern, flags), name)(string)


match, fullmatch, search, findall = map(_of_pattern, ("match", "fullmatch", "search", "findall"))


def split(pattern: Any, string: Any, maxsplit: int = 0, flags: Any = None) -> Any:
    return compile(pattern, flags).split(string, maxsplit)


def sub(pattern: Any, repl: Any, string: Any, count: int = 0, flags: Any = None) -> Any:
    return compile(pattern, flags).sub(repl, string, count)
