"""The text of model.py for a hand-written recipe."""

import keyword
import re
from collections import Counter
from collections.abc import Mapping, Sequence

import feedwright.model
from feedwright.adoption import code
from feedwright.adoption.code import Code, Item, call, listed, nested
from feedwright.adoption.expressions import BUILD_VARIABLES
from feedwright.adoption.handover import PYTHON_TARGETS
from feedwright.adoption.outputs import Draft, items, read_outputs, share_lists, take_anchor
from feedwright.adoption.pytests import read_pytest
from feedwright.adoption.scripts import read_scripts
from feedwright.adoption.template import Template
from feedwright.adoption.values import Piece
from feedwright.model import conditions as c
from feedwright.model import spelling
from feedwright.model.flat import ALLOWLISTS, LISTS
from feedwright.model.recipe import ABOUT_FIELDS
from feedwright.project import Project


class ModelText:
    def __init__(self, project: Project, seen: Mapping[str, Sequence[str]], handover: bool) -> None:
        final = re.sub(r"[-.]?rc\d*$", "", project.release.version)
        self.template = Template(project.meta_file, seen, project.release.version)
        self._final, self._candidate = (Template(project.meta_file, seen, one) for one in (final, f"{final}-rc1"))
        self.notes: list[str] = []
        self._variables: dict[str, Code] = {}
        self._drafts = read_outputs(self.template)
        core, *others = self._drafts
        named = {core.name: ["build.sh", "bld.bat"]}
        named |= {one.name: [s.value for s in one.values("script") + one.values("build", "script")] for one in others}
        scikit_build = any(one.value.startswith("scikit-build-core") for one in core.lists["requirements", "host"])
        backend = "ScikitBuildCore" if scikit_build else "SetupPy"
        self.scripts = read_scripts(project.recipe_dir, named, backend if handover else None)
        self.text = self._written()

    @property
    def has_build_strings(self) -> bool:
        return any(one.values("build", "string") for one in self._drafts)

    def _define(self, name: str, value: Code | None) -> str | None:
        name = re.sub(r"^(?=\d)|\W", "_", name)
        while name in self._variables or name in (*feedwright.model.__all__, "recipe") or keyword.iskeyword(name):
            name += "_"
        if value:
            self._variables[name] = value
        return name if value else None

    def _written(self) -> str:
        anchor = take_anchor(self._drafts[0])
        for name, pieces in share_lists(self._drafts).items():
            self._define(name, listed(nested(items(pieces, self.template))))
        strings = [code.choice(found) if (found := one.values("build", "string")) else None for one in self._drafts]
        names = {}
        for string, count in Counter(filter(None, strings)).items():
            if count > 1:
                names[string] = self._define(
                    "string_per_python" if "PY}" in code.flat(string) else "string_once", string
                )
        setup = self._define("env", listed(nested(self.scripts.setup)))
        outputs: list[Item] = []
        skip, candidates = self._skip()
        for draft, own in zip(self._drafts, strings, strict=True):
            output = self._output(draft, names.get(own or "") or own, outputs[0].code if outputs else None)
            present = c.any_of(*(name.condition for name in draft.names)) & ~draft.skipped if outputs else c.ALWAYS
            outputs.append(Item(self._define(draft.name, output) or "", present))
        backend = self.scripts.backend and call(
            self.scripts.backend, python_targets=listed([*map(code.quoted, PYTHON_TARGETS)])
        )
        patches = [
            Item(call("Patch", code.text(one.value)), one.condition, self.template.why(one.line))
            for one in self.template.root.values("source", "patches")
        ]
        recipe = call(
            "Recipe",
            outputs=listed(nested(outputs)),
            anchor_python=anchor and code.quoted(anchor),
            backend=call("when", "unix", backend) if backend and self.scripts.windows else backend,
            patches=self._define("patches", code.Group("[", tuple(nested(patches)), "]") if patches else None),
            build_offsets=listed(nested(self._offsets())),
            env=setup,
            skip=spelling.condition(skip) if skip != c.NEVER else None,
            candidates=candidates,
            about=self._about(),
            extra=self._extra(),
        )
        blocks = [code.laid_out(code.prefixed(f"{n} = ", v)) for n, v in (self._variables | {"recipe": recipe}).items()]
        head = f'"""{self._drafts[0].name}. The version, build number and source are in meta.yaml."""'
        return "\n\n".join([head, "from feedwright.model import *", *blocks]) + "\n"

    def _output(self, draft: Draft, string: Code | None, core: Code | None) -> Code:
        def field(section: str, name: str) -> Code | None:
            pieces = draft.lists[section, name]
            own = [*map(self._command, pieces)] if name == "commands" else items(pieces, self.template)
            return listed([*draft.shared.get((section, name), []), *nested(own)])

        values = {"true": "True", "false": "False"}
        options = [
            f"{code.quoted(k)}: {values.get(v.lower()) or code.flat(code.text(v))}" for k, v in draft.options.items()
        ]
        test = call("Test", **{name: field("test", name) for name in LISTS["test"]})
        steps = self.scripts.steps[draft.name]
        return call(
            "Output",
            code.choice(draft.names if len(draft.names) > 1 else [Piece(draft.names[0].value)]),
            reuses=core if self.scripts.backend and draft.name == "pytorch" else None,
            string=string,
            options=code.Group("{", tuple(options), "}") if options else None,
            **{ALLOWLISTS.get(n, n): field(part, n) for part in ("requirements", "build") for n in LISTS[part]},
            steps=listed(nested(steps)),
            test=test if test.parts else None,
        )

    def _command(self, command: Piece) -> Item:
        written = (
            code.text(command.value)
            if not (run := read_pytest(command, self.template))
            else call(
                "Pytest",
                files=listed(nested(run[0])),
                skip=self._define("skips", listed(nested(run[1]))),
                options=code.text(run[2]),
            )
        )
        return Item(written, command.condition, self.template.why(command.line))

    def _offsets(self) -> list[Item]:
        variables = self.template.expressions.variables
        number = next((variables[name] for name in BUILD_VARIABLES if name in variables), None)
        added = number.pieces[1:] if number and number.kind == "number" else ()
        return [Item(str(one.value), one.condition, self.template.why(one.line)) for one in added]

    def _skip(self) -> tuple[c.Condition, Code | None]:
        """Returns what is skipped, and how a release candidate differs from a release."""
        skips = [read_outputs(one)[0].skipped for one in (self._final, self._candidate)]
        urls = [[url.value for url in one.root.values("source", "url")] for one in (self._final, self._candidate)]
        final, candidate = ([*skip.terms] if isinstance(skip, c.AnyOf) else [skip] for skip in skips)
        marks = [term for term in final if isinstance(term, c.Equals) and term.value == "True" and ~term in candidate]
        if marks and len(urls[1]) == 1:
            key = code.quoted(marks[0].key) if marks[0].key != "is_rc" else None
            rest = c.any_of(*(term for term in final if term is not marks[0]))
            return rest, call("Candidates", url=code.text(urls[1][0]), key=key)
        if skips[0] != skips[1] or urls[0] != urls[1]:
            self.notes.append("only the branch of meta.yaml for the present kind of version (final or rc) is modelled")
        return self._drafts[0].skipped, None

    def _about(self) -> Code:
        root = self.template.root
        stated = {name: found[-1].value for name in ABOUT_FIELDS if (found := root.values("about", name))}
        fields: dict[str, Code | None] = dict.fromkeys(("home", "summary", "license"), '""')
        fields |= {name: code.text(text) if "\ue000" in text else code.prose(text) for name, text in stated.items()}
        files = listed(nested(items(root.values("about", "license_file"), self.template)))
        return call("About", **fields, license_file=files or "[]")

    def _extra(self) -> Code | None:
        pairs = []
        for key, node in (entry for extra in self.template.root.under("extra") for entry in extra.entries()):
            if values := node.values():
                pairs.append(f"{code.quoted(key)}: {code.flat(code.text(values[0].value))}")
            elif key != "recipe-maintainers":
                self.notes.append(f"extra: {key} is not modelled")
        return code.Group("{", tuple(pairs), "}") if pairs else None
