"""Which jobs a run takes, and the order of their outputs."""

import subprocess
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from feedwright.building.environments.macos_sdk import with_sdk
from feedwright.building.options import BuildOptions
from feedwright.building.selection import with_packages
from feedwright.errors import InputError, MachineError
from feedwright.events import Event, Reporter, silent
from feedwright.inputs.forge_settings import read_forge_settings
from feedwright.model import archs
from feedwright.model.toolkits import find_toolkit
from feedwright.project import Project
from feedwright.resolve import python_label
from feedwright.resolved import ResolvedJob
from feedwright.system.machine import native_platform
from feedwright.system.packages import spec_name


class Node(NamedTuple):
    job: str
    name: str
    python: str
    variant: str = ""
    """The values of the other keys that it is built for."""


@dataclass(frozen=True)
class Plan:
    jobs: tuple[ResolvedJob, ...]
    cuda_archs: tuple[archs.Arch, ...] = ()
    """In place of the recipe's own lists."""

    def order(self) -> dict[Node, list[Node]]:
        """Each output with the siblings that it needs, after them."""
        import networkx

        graph: networkx.DiGraph[Node] = networkx.DiGraph()
        for resolved in self.jobs:
            nodes = [Node(resolved.job.id, one.name, one.python, one.variant_label) for one in resolved.outputs]
            graph.add_nodes_from(nodes)
            for node, output in zip(nodes, resolved.outputs, strict=True):
                lists = (output.lists.get(f"requirements.{name}", ()) for name in ("build", "host", "run"))
                needed = {spec_name(fact.value) for facts in lists for fact in facts} - {node.name}
                graph.add_edges_from(
                    (other, node)
                    for other in nodes
                    if other.name in needed and (other.python == node.python or not (other.python and node.python))
                )
        position = {node: index for index, node in enumerate(graph)}
        try:
            ordered = list(networkx.lexicographical_topological_sort(graph, key=position.__getitem__))
        except networkx.NetworkXUnfeasible:
            cycle = [edge[0].name for edge in networkx.find_cycle(graph)]
            raise InputError(f"outputs need each other in a circle: {' > '.join([*cycle, cycle[0]])}") from None
        return {node: list(graph.predecessors(node)) for node in ordered}


def plan(project: Project, options: BuildOptions, report: Reporter = silent, *, here: bool = True) -> Plan:
    """With `here`, only jobs that this machine can build."""
    jobs = project.for_building().resolve(options.globs, report)
    if here:
        jobs = [with_sdk(one) for one in _buildable(jobs)]
    for key in project.local.unread_keys({key for one in jobs for key in one.used_keys}):
        report(Event("warning", f"the recipe does not use {key} in these jobs, so --variant may change nothing"))
    if options.pythons:
        jobs = _narrowed(jobs, options.pythons)
    if options.packages:
        jobs = with_packages(jobs, options.packages)
    chosen = (
        archs.parse_archs(_local_gpus() if options.cuda_arch == "native" else options.cuda_arch)
        if options.cuda_arch
        else ()
    )
    if chosen and not any(one.job.has_cuda for one in jobs):
        raise InputError("--cuda-arch needs a CUDA job, and none is selected")
    for resolved in (one for one in jobs if one.job.has_cuda):
        toolkit = find_toolkit(resolved.job.cuda_version, project.toolkits)
        listed = chosen or archs.listed_archs(resolved.environment)
        if toolkit and (problems := list(archs.problems(listed, toolkit))):
            fact = None if chosen else resolved.environment.get(archs.TORCH_VARIABLE)
            raise InputError(f"{resolved.job.id}: {problems[0]}", fact.place if fact else None, details=problems[1:])
    _refuse_unbuildable(project, options, jobs)
    return Plan(tuple(_with_archs(one, chosen) if chosen and one.job.has_cuda else one for one in jobs), chosen)


def _refuse_unbuildable(project: Project, options: BuildOptions, jobs: Sequence[ResolvedJob]) -> None:
    read_forge_settings(project)
    for one in jobs:
        if options.source and len(one.sources) != 1:
            raise InputError(f"--source stands for a recipe's only source, and {one.job.id} has {len(one.sources)}")
        for patch in (patch for source in one.sources for patch in source.patches):
            if not (patch.inherited or Path(patch.file).is_file()):
                raise InputError(f"there is no {patch.name}", patch.place)


def _with_archs(resolved: ResolvedJob, chosen: Sequence[archs.Arch]) -> ResolvedJob:
    """conda-build exports the variant's keys to every script, and `ignore_version` keeps them out of the hash."""
    job, preset = resolved.job, archs.preset_variables(chosen)
    ignored = job.settings.get("ignore_version")
    added = [name for name in preset if name not in job.variant]
    settings = {**job.settings, "ignore_version": [*(ignored if isinstance(ignored, list) else []), *added]}
    return replace(resolved, job=replace(job, variant={**job.variant, **preset}, settings=settings))


def _buildable(jobs: Sequence[ResolvedJob]) -> list[ResolvedJob]:
    native = native_platform()
    found = [one for one in jobs if native in (one.job.platform, one.job.build_platform)]
    if not found:
        needs = sorted({one.job.build_platform for one in jobs})
        raise MachineError(f"this machine is {native}, and these jobs are built on {' or '.join(needs) or 'none'}")
    return [replace(one, job=replace(one.job, build_platform=native)) for one in found]


def _narrowed(jobs: Sequence[ResolvedJob], pythons: Sequence[str]) -> list[ResolvedJob]:
    known = dict.fromkeys(python_label(python) for one in jobs for python in one.job.pythons or [{}])
    if missing := [python for python in pythons if python not in known]:
        hint = f"it has {', '.join(known)}; --variant python={missing[0]} makes that job"
        raise InputError(f"the matrix has no Python {missing[0]}", hint=hint)
    narrowed = (
        replace(
            one,
            job=replace(one.job, pythons=tuple(p for p in one.job.pythons if python_label(p) in pythons)),
            outputs=tuple(output for output in one.outputs if output.python in ("", *pythons)),
        )
        for one in jobs
        if any(python_label(python) in pythons for python in one.job.pythons or [{}])
    )
    return list(narrowed)


def _local_gpus() -> str:
    command = ["nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader"]
    try:
        found = subprocess.run(command, capture_output=True, text=True, check=True, timeout=60).stdout.split()
    except (OSError, subprocess.SubprocessError):
        found = []
    if not found:
        raise MachineError(
            "--cuda-arch native needs a GPU, and nvidia-smi finds none", hint='name a list, such as "8.6"'
        )
    return " ".join(sorted(set(found), key=float))
