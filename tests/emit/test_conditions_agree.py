"""Drawn conditions mean the same in Python, conda-build, rattler-build, bash and cmd."""

import json
import random
import re
import subprocess

import pytest
from emit.shells import flat_of, needs_wine, run_bash, run_cmd, texts_of, write_recipe

from feedwright.model import Env, Output, Step, cross, cuda, key, python_from, python_is, when
from feedwright.model.conditions import PLATFORMS, Platform, python_digits
from feedwright.project import matrix, v1_render
from feedwright.resolved import Job
from feedwright.system.conda_build import engine_environment
from feedwright.system.tools import CONDA_BUILD

CONDITIONS = 120
VALUES = {
    "cuda_compiler_version": ["None", "12.9", "12.10", "13.0", "13"],
    "blas_impl": ["mkl", "MKL", "generic", None],
    "is_rc": ["True", "true", "False", "false", None],
    "channel": ["conda-forge main", "1", "10", "a*", None],
}
"""None: the job lacks the key."""
PYTHONS = ["3.9.* *_cpython", "3.10.* *_cpython", "3.12.* *_cpython", "3.14.* *_cp314t"]
TARGETS = ["linux-64", "linux-aarch64", "linux-ppc64le", "osx-64", "osx-arm64", "win-64", "win-64", "win-arm64"]


def on(name):
    def truth(variant):
        system, machine = variant["target_platform"].split("-")
        names = {
            system,
            machine,
            system + machine,
            *["unix"] * (system != "win"),
            *["x86", "x86_64"] * (machine == "64"),
        }
        return name in names

    return Platform(name), truth


def is_(name, value):
    if value.lower() in ("true", "false"):
        return key(name).is_(value), lambda variant: variant.get(name, "false").lower() == value.lower()
    return key(name).is_(value), lambda variant: variant.get(name) == value


def minor(variant):
    return int(variant["python"].split(".")[1])


ATOMS = [
    *map(on, PLATFORMS),
    *(is_(name, value) for name, values in VALUES.items() for value in values if value),
    *[(cuda, lambda variant: variant["cuda_compiler_version"] != "None")] * 3,
    *[(cross, lambda variant: variant["build_platform"] != variant["target_platform"])] * 2,
    (python_is("3.10"), lambda variant: minor(variant) == 10),
    (python_is("3.9", "3.14"), lambda variant: minor(variant) in (9, 14)),
    (python_from("3.10"), lambda variant: minor(variant) >= 10),
    (python_from("3.13"), lambda variant: minor(variant) >= 13),
]


def draw(chance, depth):
    """A condition, and its meaning worked out without feedwright."""
    kind = chance.choice(["and", "or", "or", "not"]) if depth and chance.random() < 0.8 else "atom"
    if kind == "atom":
        return chance.choice(ATOMS)
    (a, first), (b, second) = draw(chance, depth - 1), draw(chance, depth - 1)
    return {
        "and": (a & b, lambda variant: first(variant) and second(variant)),
        "or": (a | b, lambda variant: first(variant) or second(variant)),
        "not": (~a, lambda variant: not first(variant)),
    }[kind]


def draw_job(chance, target):
    variant = {name: value for name, values in VALUES.items() if (value := chance.choice(values))}
    builder = chance.choice([target, target.split("-")[0] + "-64"])
    return Job(target, target, builder, variant, ({"python": chance.choice(PYTHONS)},))


CHANCE = random.Random(7)
DRAWN = [*ATOMS, *(draw(CHANCE, 4) for _ in range(CONDITIONS))]
JOBS = [draw_job(CHANCE, target) for target in TARGETS * 2]


def variant_of(job):
    return {**job.variant, **job.pythons[0], "target_platform": job.platform, "build_platform": job.build_platform}


def expected(job):
    return {number for number, (_, truth) in enumerate(DRAWN) if truth(variant_of(job))}


def numbers(text):
    return set(map(int, re.findall(r"holds_(\d+)", text.lower())))


@pytest.fixture(scope="module")
def flat():
    def each(make):
        return [when(condition, make(f"holds_{number}")) for number, (condition, _) in enumerate(DRAWN)]

    listing = Output("listing", host="python", run=each(str), steps=Step("show"))
    return flat_of([Output("core"), listing], env=each(lambda name: Env(name, 1)))


@pytest.fixture(scope="module")
def recipe(flat, tmp_path_factory):
    return write_recipe(tmp_path_factory.mktemp("recipe"), texts_of(flat, {"show.sh": "env", "show.bat": "set"}))


def script_variables(job):
    return variant_of(job) | {"PKG_NAME": "listing", "CONDA_PY": python_digits(job.pythons[0]["python"])}


def test_the_draw_is_not_one_sided():
    assert all(0.25 < len(expected(job)) / len(DRAWN) < 0.75 for job in JOBS)


def test_python(flat, recipe):
    from feedwright.project.modelled import ModelReader
    from feedwright.resolved import ResolvedSource

    for job in JOBS:
        run = ModelReader(flat, recipe).job(job, ResolvedSource(), None).outputs[1].lists["requirements.run"]
        assert numbers(" ".join(fact.value for fact in run)) == expected(job)


RENDER = """
import json, sys
from conda_build import api
found = []
for builder, variants in json.load(sys.stdin):
    platform, arch = builder.split("-")
    metas = api.render(sys.argv[1], variants=variants, platform=platform, arch=arch, finalize=False, verbose=False,
                       bypass_env_check=True, no_download_source=True)
    found += [" ".join(meta.meta["requirements"]["run"]) for meta, _, _ in metas if meta.name() == "listing"]
print(json.dumps(found))
"""


def test_conda_build(recipe):
    done = subprocess.run(
        [CONDA_BUILD.program("python"), "-c", RENDER, recipe],
        input=json.dumps([(job.build_platform, matrix.variant_file(job)) for job in JOBS]),
        env=engine_environment(),
        cwd=recipe,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    assert list(map(numbers, json.loads(done.stdout.splitlines()[-1]))) == list(map(expected, JOBS))


def test_rattler_build(recipe):
    for job in JOBS:
        rendered = {
            one.recipe["package"]["name"]: one.recipe for one in v1_render.render(recipe / "recipe.yaml", [job])[0]
        }
        assert numbers(" ".join(rendered["listing"]["requirements"]["run"])) == expected(job)


def test_bash(recipe):
    for job in (job for job in JOBS if not job.platform.startswith("win")):
        assert numbers(run_bash(recipe / "build.sh", script_variables(job)).stdout) == expected(job)


@needs_wine
def test_cmd(recipe):
    for job in (job for job in JOBS if job.platform.startswith("win")):
        assert numbers(run_cmd(recipe / "bld.bat", script_variables(job)).stdout) == expected(job)
