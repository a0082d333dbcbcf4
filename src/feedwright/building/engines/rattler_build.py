"""rattler-build, on the v1 form of the recipe."""

import json
from dataclasses import replace
from pathlib import Path

from rattler import Channel

from feedwright.building.engines.command import CommandEngine
from feedwright.building.work import Work
from feedwright.project.v1_render import RATTLER_BUILD, job_arguments, variants_text
from feedwright.system.cache import cache_dir
from feedwright.system.package_cache import drop_damaged
from feedwright.system.processes import Command


class Engine(CommandEngine):
    tool = RATTLER_BUILD

    def environment(self, work: Work) -> dict[str, str]:
        return super().environment(work) | {"RATTLER_CACHE_DIR": str(cache_dir("rattler-build"))}

    def command(self, work: Work, output: Path, test: bool) -> Command:
        # It has no way to copy packages, so an earlier build's script may have written into its cache.
        drop_damaged(cache_dir("rattler-build").glob("pkgs/[!.]*/"))
        # channel_sources is part of the hash, so it keeps its names, and a mirror goes into the settings.
        # Those take only servers, and --channel is refused beside that key: a folder has to stand in it.
        located = dict(zip(work.job.channels, self.run.channels(work.job.channels).urls, strict=True))
        served = {name: url for name, url in located.items() if url.startswith("http")}
        sources = ",".join(name if name in served else url for name, url in located.items())
        mirrors = (f"{json.dumps(Channel(name).base_url)} = {json.dumps([url])}" for name, url in served.items())
        variants, settings = work.scratch / "variants.yaml", work.scratch / "settings.toml"
        variants.write_text(variants_text(replace(work.job, variant={**work.job.variant, "channel_sources": sources})))
        settings.write_text("\n".join(["[mirrors]", *mirrors]))
        # `output` is new each time, which matters: the key of its staging cache holds no script and no patch.
        return [
            self.tool.program("rattler-build"),
            *job_arguments(work.job, work.recipe / "recipe.yaml", variants),
            *("--config-file", settings),
            *("--output-dir", output, "--no-build-id", "--log-style", "plain", "--wrap-log-lines", "false"),
            *("--package-format", f"conda:{self.run.compression}", "--test", "native-and-emulated" if test else "skip"),
            *("--channel-priority", "strict" if self.run.forge.channel_priority == "strict" else "disabled"),
            *(f"--extra-meta={key}={text}" for key, text in work.marks.items()),
        ]
