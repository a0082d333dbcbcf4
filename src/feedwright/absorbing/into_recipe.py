"""Edits the Python of a `Recipe`, one statement at a time, until it generates what the edited meta.yaml says."""

from collections import Counter
from collections.abc import Iterable, Iterator
from difflib import SequenceMatcher

from feedwright.absorbing.into_document import BY_HAND
from feedwright.absorbing.recipe_edits import Proposal, Proposer
from feedwright.absorbing.statements import Statement, comments_of, statements_of
from feedwright.errors import EditsError, InputError, Place
from feedwright.model import conditions as c
from feedwright.project import Project
from feedwright.project.generated import render
from feedwright.project.model_source import ModelSource
from feedwright.system.files import read_text, write_files


class RecipeSearch:
    """It works in a copy of the project. A step is taken only if it removes a difference and makes no new one."""

    def __init__(self, copy: Project, contents: dict[str, bytes], edited: Place) -> None:
        """`contents` has the Python files of the model, and `text` what they generate. Both are kept up to date."""
        self._copy, self.contents, self._edited = copy, contents, edited
        text = read_text(copy.meta_file)
        self._all_wanted, self.text = statements_of(text), self._generated(contents)
        self._wanted = [one for one in self._all_wanted if not one.is_job_skip]
        self._known_comments = comments_of(self.text)

    def _with(self, contents: dict[str, bytes]) -> Project:
        write_files({self._copy.recipe_dir / name: content for name, content in contents.items()})
        return Project(self._copy.root, self._copy.recipe_dir, self._copy.local)

    def _generated(self, contents: dict[str, bytes]) -> str:
        return render(self._with(contents))["meta.yaml"]

    def _present(self, text: str) -> list[Statement]:
        return [one for one in statements_of(text) if not one.is_job_skip]

    def _differences(self, present: list[Statement]) -> Counter[tuple[str, Statement]]:
        have, want = Counter(present), Counter(self._wanted)
        return Counter(
            [*(("-", one) for one in (have - want).elements()), *(("+", one) for one in (want - have).elements())]
        )

    def run(self) -> None:
        while left := self._differences(present := self._present(self.text)):
            if not any(self._take_best(proposals, left) for proposals in self._attempts(present, left)):
                lines = [
                    f"{sign} {' '.join(filter(None, [one.output, '.'.join(one.path)]))}: {one.code}"
                    for sign, one in left
                ]
                line = next((one.line for sign, one in left if sign == "+"), None)
                advice = (
                    "a list that outputs share must be edited in each of them, and only lists and `skip` are absorbed"
                )
                raise EditsError(
                    "no small edit of the model says this",
                    self._edited._replace(line=line),
                    details=[*lines, advice],
                    hint=BY_HAND,
                )
        self._require_comments()
        self._take_job_skips()  # last, since a recipe that skips Windows is generated without its lines

    def _proposer(self) -> Proposer:
        return Proposer({name: ModelSource(content) for name, content in self.contents.items()})

    def _attempts(
        self, present: list[Statement], left: Iterable[tuple[str, Statement]]
    ) -> Iterator[Iterator[Proposal]]:
        proposer = self._proposer()
        gone, new = ([one for its, one in left if its == sign and one.is_entry] for sign in "-+")
        for old in gone:
            alike = [one for one in new if (one.output, one.path, one.terms) == (old.output, old.path, old.terms)]
            for one in (one for one in alike if one.code.split()[0].strip('f"') == old.code.split()[0].strip('f"')):
                yield iter(()) if self._reason(one) else proposer.changing(old, one)
        # Adding first leaves the old line there as a neighbour, which shows the place.
        for one in new:
            yield proposer.adding(one, self._reason(one), self._neighbours(one, present, gone))
        for old in gone:
            yield proposer.removing(old)

    def _reason(self, statement: Statement) -> str:
        return " ".join(line for line in statement.comments if line not in self._known_comments)

    def _neighbours(
        self, new: Statement, present: list[Statement], gone: list[Statement]
    ) -> list[tuple[Statement, int]]:
        """Returns the nearest entries of its list that the model has, above and below it, and those that are to go."""
        in_list = [one for one in self._wanted if (one.output, one.path) == (new.output, new.path)]
        at = in_list.index(new)
        above, below = ([one for one in side if one in present] for side in (in_list[:at], in_list[at:]))
        replaced = [one for one in gone if (one.output, one.path) == (new.output, new.path)]
        return [*((one, 1) for one in above[-1:]), *((one, 0) for one in (*below[:1], *replaced[:1]))]

    def _tried(self, proposals: Iterable[Proposal]) -> Iterator[tuple[dict[str, bytes], str]]:
        seen = set()
        for name, edit in proposals:
            source = ModelSource(self.contents[name])
            try:
                edit(source)
                if (name, source.text) not in seen:
                    seen.add((name, source.text))
                    contents = self.contents | {name: bytes(source)}
                    yield contents, self._generated(contents)
            except (InputError, SyntaxError):
                continue

    def _take_best(self, proposals: Iterable[Proposal], left: Counter[tuple[str, Statement]]) -> bool:
        """The best leaves the fewest differences, and then the fewest statements out of the edited file's order."""
        scored = []
        for contents, text in self._tried(proposals):
            present = self._present(text)
            if (after := self._differences(present)) < left:
                in_order = SequenceMatcher(None, present, self._wanted, autojunk=False).get_matching_blocks()
                misplaced = (Counter(present) & Counter(self._wanted)).total() - sum(block.size for block in in_order)
                scored.append(((after.total(), misplaced), contents, text))
                # Nothing does better, unless another output has the same edit, which a shared list could take too.
                if not misplaced and {one.code for _, one in left - after}.isdisjoint(one.code for _, one in after):
                    break
        if scored:
            _, self.contents, self.text = min(scored, key=lambda one: one[0])
        return bool(scored)

    def _take_job_skips(self) -> None:
        """The generated file joins the model's `skip` with conditions of its own, so the lines cannot be compared."""
        old, new = (
            dict.fromkeys(term for one in statements if one.is_job_skip for term in _alternatives(one.condition))
            for statements in (statements_of(self.text), self._all_wanted)
        )
        stated = _alternatives(self._with(self.contents).recipe.skip)
        kept = [term for term in stated if any(term in _conjuncts(one) or term == one for one in new)]
        if (skip := c.any_of(*kept, *(term for term in new if term not in old))) != c.any_of(*stated):
            tried = self._tried(self._proposer().skipping(skip))
            self.contents, self.text = next(tried, (self.contents, self.text))

    def _require_comments(self) -> None:
        generated = comments_of(self.text)
        for number, line in enumerate(read_text(self._copy.meta_file).split("\n"), 1):
            words = comments_of(line.strip()) if "#" in line else ""
            if words not in generated and words not in self._known_comments:
                message = "this comment would be lost; the model keeps one only above an entry that is added with it"
                raise EditsError(message, self._edited._replace(line=number), hint=BY_HAND)


def _alternatives(condition: c.Condition) -> tuple[c.Condition, ...]:
    return condition.terms if isinstance(condition, c.AnyOf) else () if condition == c.NEVER else (condition,)


def _conjuncts(condition: c.Condition) -> tuple[c.Condition, ...]:
    return condition.terms if isinstance(condition, c.All) else (condition,)
