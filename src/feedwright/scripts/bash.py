"""Follows a bash script's statements for one job."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from feedwright.resolved import Job
from feedwright.scripts.bash_syntax import Node, parse, quoted_word, test_words
from feedwright.scripts.bash_tests import all_of, any_of, decide, matches
from feedwright.scripts.bash_words import expand
from feedwright.scripts.shell import Leave, Shell, Truth, Value, joined, literal, negated

ACTIVATED = {"PATH", "CC", "CXX", "FC", "CMAKE_ARGS", "CMAKE_PREFIX_PATH", "LDFLAGS_LD", "NVCC_PREPEND_FLAGS"}
ACTIVATED |= {f"{tool}FLAGS" for tool in ("C", "CXX", "CPP", "LD", "F")}
"""Already exported when the script starts, so that a plain assignment reaches the build."""


class Bash(Shell):
    def __init__(self, job: Job, recipe_dir: Path, known: Mapping[str, str]) -> None:
        super().__init__(job, recipe_dir, known)
        self.given["OSTYPE"] = Value("${OSTYPE}", "darwin" if job.build_platform.startswith("osx") else "linux-gnu")
        self._functions: dict[str, tuple[str, Node]] = {}
        self._frames: list[set[str]] = []
        """The local names of each function that is running."""
        self._pipefail = self._export_all = self._testing = False

    def run_text(self, text: str) -> None:
        self.run_all(parse(text).parts)

    def expand_text(self, text: str, line: int) -> Value:
        return expand(self, quoted_word(text, line)) if "$" in text or "\\" in text or "`" in text else literal(text)

    def run_all(self, nodes: Sequence[Node]) -> Truth:
        truth: Truth = True
        for node in nodes:
            truth = self.run(node)
        return truth

    def _tested(self, nodes: Sequence[Node]) -> Truth:
        before, self.guarded = self.guarded, True
        try:
            return self.run_all(nodes)
        finally:
            self.guarded = before

    def run(self, node: Node, piped: bool = False) -> Truth:
        """Returns whether it succeeds."""
        self.step()
        match node.kind:
            case "command":
                return self._command(node, piped)
            case "test_command" if node.text.startswith("["):
                return decide(self, test_words(node), node.text.startswith("[["))
            case "negated_command":
                return negated(self.run_all(node.parts))
            case "variable_assignment":
                self._assign(node, node.why)
            case "declaration_command":
                self._declare(node)
            case "unset_command":
                for name in (part.text for part in node.parts if part.kind == "variable_name"):
                    self.assign(name, literal(""), False, node.line)
            case "list":
                return self._list(node)
            case "if_statement":
                self._if([node, *(part for part in node.parts if part.kind in ("elif_clause", "else_clause"))])
            case "case_statement":
                self._case(node.parts[0], [part for part in node.parts if part.kind == "case_item"])
            case "for_statement" | "while_statement" | "c_style_for_statement":
                self.until(lambda: self._loop(node), "break")
            case "function_definition":
                self._functions[node.parts[0].text] = (self.file, node.parts[1])
            case "redirected_statement":
                return self.run(node.parts[0]._replace(why=node.why), piped)
            case "pipeline":
                for stage in node.parts:
                    self._apart(stage, piped or stage is not node.parts[-1])
            case "subshell":
                self._apart(node._replace(kind="compound_statement"), piped)
            case "compound_statement" | "do_group" | "variable_assignments" if not node.text.startswith("(("):
                truths = [self.run(part, piped) for part in node.parts]
                return truths[-1] if truths else None
            case "ERROR":
                self.blind, self.sure = True, False
                self.run_all(node.parts)
        return None

    def _apart(self, node: Node, piped: bool) -> None:
        """In a subshell, whose variables end with it."""
        before, outer, self.in_subshell = dict(self.variables), self.in_subshell, True
        with suppress(Leave):
            self.run(node, piped)
        self.variables, self.in_subshell = before, outer

    def _assign(self, node: Node, why: str, export: bool = False) -> None:
        target, sign, *written = node.children
        name = target.text.split("[")[0]
        value = expand(self, written[0]) if written else literal("")
        if sign.kind == "+=" or target.kind == "subscript":
            earlier = self.read(name, node.line) if name in self.variables or not name.islower() else literal("")
            value = joined([earlier, value], " " if written and written[0].kind == "array" else "")
        before = self.variables[name].exported if name in self.variables else name in ACTIVATED or name in self.given
        self.assign(name, value, export or before or self._export_all, node.line, why)

    def _declare(self, node: Node) -> None:
        keyword, options = node.children[0].kind, "".join(part.text for part in node.parts if part.text[0] == "-")
        export = (keyword == "export" and "n" not in options) or "x" in options
        for part in node.parts:
            name = part.children[0].text if part.kind == "variable_assignment" else part.text
            if keyword == "local" and self._frames:
                self._frames[-1].add(name)
            if part.kind == "variable_assignment":
                self._assign(part, node.why, export)
            elif name in self.variables:
                self.variables[name] = self.variables[name]._replace(exported=export)
            elif part.kind == "variable_name":
                self.assign(name, Value(f"${{{name}}}"), export, node.line, node.why)
            elif "=" in (word := expand(self, part)).shown:
                name, _, shown = word.shown.partition("=")
                value = Value(shown, word.literal and word.literal.partition("=")[2])
                self.assign(name, value, export, node.line, node.why)

    def _list(self, node: Node) -> Truth:
        left, right = node.parts[0], node.parts[-1]
        conjunction = any(child.kind == "&&" for child in node.children)
        truths = [self._tested([left])]
        goes_on, test = (truths[0], left.text) if conjunction else (negated(truths[0]), f"! {left.text}")
        if conjunction and left.kind == "command" and goes_on is None and not self._testing:
            # `cd x && export A=1`: the script stops, or is broken anyway, if the first fails.
            return self.run(right)
        self.choose(goes_on, test, node.line, lambda: truths.append(self.run(right)), lambda: None)
        return all_of(truths) if conjunction else any_of(truths)

    def _if(self, clauses: list[Node]) -> None:
        if not clauses or clauses[0].kind == "else_clause":
            self.run_all([part for clause in clauses for part in clause.parts])
            return
        clause = clauses[0]
        tests, body = (
            clause.between(clause.children[0].kind, "then"),
            clause.between("then", "elif_clause", "else_clause"),
        )
        self._testing = True
        truth = self._tested(tests)
        self._testing = False
        text = "; ".join(test.text for test in tests)
        self.choose(truth, text, clause.line, lambda: self.run_all(body), lambda: self._if(clauses[1:]))

    def _case(self, word: Node, items: list[Node]) -> None:
        if not items:
            return
        body = items[0].between(")")
        patterns = items[0].parts[: len(items[0].parts) - len(body)]
        truth = any_of([pattern.text == "*" or matches(self, word, pattern) for pattern in patterns])
        test = f"[[ {' || '.join(f'{word.text} == {pattern.text}' for pattern in patterns)} ]]"
        self.choose(truth, test, items[0].line, lambda: self.run_all(body), lambda: self._case(word, items[1:]))

    def _loop(self, node: Node) -> None:
        def once() -> None:
            self.until(lambda: self.run(node.parts[-1]), "continue")

        words = [expand(self, word) for word in node.between("in", "do_group")]
        if words and all(word.literal and not set(word.literal) & set("*?[{ ") for word in words):
            for word in words:
                self.assign(node.parts[0].text, word, False, node.line)
                once()
            return
        if node.kind == "for_statement":
            self.assign(node.parts[0].text, Value(f"${{{node.parts[0].text}}}"), False, node.line)
        else:
            self.blind = True
        self.choose(None, node.text.split("\n")[0], node.line, once, lambda: None)

    def _command(self, node: Node, piped: bool) -> Truth:
        settings = [part for part in node.parts if part.kind == "variable_assignment"]
        words = [expand(self, part) for part in node.parts[len(settings) :] if not part.kind.endswith("_redirect")]
        match [word.shown for word in words]:
            case ["true" | ":" | "false" as name, *_]:
                return name != "false"
            case ["test", *_]:
                return decide(self, node.parts[len(settings) + 1 :], globs=False)
            case ["set", *options]:
                for flag, option in zip(["", *options], options, strict=False):
                    self._pipefail = flag.startswith("-") if option == "pipefail" else self._pipefail
                    self._export_all = option[0] == "-" if option[:1] in "+-" and "a" in option else self._export_all
            case ["exit" | "return" | "break" | "continue" as name, *status]:
                self.leave(name, name == "exit" and "".join(status).isdecimal() and status != ["0"], node.line)
            case ["source" | ".", _, *_]:
                self.include(words[1])
            case ["eval" | "read" | "mapfile" | "readarray" | "getopts", *_]:
                self.blind = True
            case ["edit_flags", name, "drop" | "replace" | "extend" as action, _, *_]:  # generated scripts define it
                self.edit(name, action, words[3], joined(words[4:]), node.line, node.why)
            case [name, *_] if name in self._functions:
                self._call(name, words[1:], piped)
            case shown:
                before = dict(self.variables) if settings else self.variables
                for setting in settings:
                    self._assign(setting, node.why, export=True)
                self.start(" ".join(shown), node.line, piped and not self._pipefail, words=words)
                self.variables = before
        return None

    def _call(self, name: str, arguments: list[Value], piped: bool) -> None:
        if len(self._frames) > 8:
            return
        passed = {str(number): value for number, value in enumerate([*arguments, *[literal("")] * 9][:9], 1)}
        passed |= dict.fromkeys("@*", joined(arguments, " "))
        before, given, caller = dict(self.variables), self.given, self.file
        self.given, (self.file, body) = given | passed, self._functions[name]
        self._frames.append(set())
        try:
            self.until(lambda: self.run(body, piped), "return")
        finally:
            self.given, self.file = given, caller
            for local in self._frames.pop():
                self.variables.pop(local, None)
                self.variables |= {local: before[local]} if local in before else {}
