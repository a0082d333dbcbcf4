"""Requirements and activation scripts."""

import re

from feedwright.auditing.rules.case import Case, Findings, finding, rule
from feedwright.resolved import HASH_PLACEHOLDER
from feedwright.scripts.activation import lines_always_run, unguarded_reads

_BLOCK_OR_ASSIGNMENT = re.compile(
    r"(?<![\w$./-])(?:(if|case|elif|else|fi|esac)(?=[\s;]|$)|([A-Za-z_]\w*)=)|(&&|\|\|)|\n"
)


@rule("placeholder-hash")
def placeholder_hash(case: Case) -> Findings:
    index = case.package.index
    for spec in (*index.depends, *index.constrains):
        if HASH_PLACEHOLDER in spec:
            message = f"the requirement {spec!r} has conda-build's placeholder hash, which no package will ever have"
            yield finding("error", message, "info/index.json", "put * for the hash of an output that is built later")


@rule("activation-unset-variable")
def activation_unset_variable(case: Case) -> Findings:
    """Branches are left out: those of published scripts are mostly for builds, or for other shells."""
    for path, text in sorted(case.package.texts.items()):
        for name, line in unguarded_reads(text) if re.fullmatch(r"etc/conda/activate\.d/.*\.sh", path) else ():
            if line in lines_always_run(text):
                message = f"it reads {name}, so it fails under `set -u` unless the user has set that"
                yield finding("warning", message, path, f"read it as ${{{name}:-}}", line)


@rule("deactivation-unset-variable")
def deactivation_unset_variable(case: Case) -> Findings:
    scripts = {
        path: re.sub(r"(?m)(?:^|\s)#.*", lambda m: m[0][:1].strip("#"), text)
        for path, text in case.package.texts.items()
        if path.startswith("etc/conda/") and path.endswith(".sh")
    }
    sometimes = {name for path, text in scripts.items() if "/activate.d/" in path for name in _set_sometimes(text)}
    for path, text in sorted(scripts.items()):
        if "/deactivate.d/" not in path:
            continue
        guarded = {"".join(names) for names in re.findall(r"\$\{(\w+):?[-+=]|-v\s+\"?(\w+)", text)}
        guarded |= set(re.findall(r"\b(?:for|local|read(?: -r)?) +(\w+)", text))
        reads = {found[1]: found.start() for found in reversed(list(re.finditer(r"\$\{?(\w+)", text)))}
        for name in sorted(sometimes & reads.keys() - guarded):
            message = f"it reads {name}, which activation sets only sometimes, so it fails under `set -u`"
            yield finding("warning", message, path, f"read it as ${{{name}:-}}", text.count("\n", 0, reads[name]) + 1)


def _set_sometimes(script: str) -> set[str]:
    """The variables that some ways through a shell script assign, and others do not."""
    assigned: set[str] = set()
    blocks: list[list[set[str]]] = [[set()]]  # for each open block, what each of its branches always assigns
    has_else = [False]
    after_operator = False
    for found in _BLOCK_OR_ASSIGNMENT.finditer(script):
        word, name, operator = found.groups()
        if name:
            assigned.add(name)
            blocks[-1][-1] |= set() if after_operator else {name}
        elif word in ("if", "case"):
            blocks.append([set()])
            has_else.append(False)
        elif word in ("elif", "else") and len(blocks) > 1:
            blocks[-1].append(set())
            has_else[-1] = word == "else"
        elif word in ("fi", "esac") and len(blocks) > 1:
            branches = blocks.pop()
            blocks[-1][-1] |= set.intersection(*branches) if has_else.pop() else set()
        after_operator = bool(operator) or (after_operator and found[0] != "\n")
    return assigned - blocks[0][0]
