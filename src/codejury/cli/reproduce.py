"""`codejury reproduce`."""

import asyncio
from pathlib import Path

import click

from codejury.app.context import open_context
from codejury.cli.shell import env_file_option, format_option, show
from codejury.domain.findings import Finding
from codejury.review_tools import reproduce as experiments


@click.command()
@click.argument("id", metavar="FINDING_ID")
@click.option("--pr", metavar="URL|N", help="Take it from this pull request's comments.")
@click.option(
    "--write",
    "folder",
    type=click.Path(file_okay=False, path_type=Path),
    help="Write the experiment's files under this folder, and run nothing.",
)
@format_option
@env_file_option
def reproduce(
    id: str, pr: str | None, folder: Path | None, format: str, env_file: Path | None
) -> None:
    """Run a finding's experiment on the working tree, in the sandbox, with no model.

    Exits 1 while it fails, 0 once it passes, and 3 if it cannot run here.
    """
    posted = asyncio.run(_posted(pr, env_file)) if pr else None
    with asyncio.run(open_context(Path.cwd(), env_file=env_file)) as context:
        if folder:
            finding, experiment = experiments.stored_experiment(context, id, posted)
            written = experiments.write_files(experiment, folder)
            lines = [f"Wrote {place}" for place in written]
            lines.append(f"With them at the repository's root, run: {experiment.command_line}")
            lines += (f"It needs an empty {name} server." for name in experiment.services)
            document = {"id": finding.id, "files": written, "command": experiment.command}
            show(document, format, "\n".join(lines))
            return
        done = asyncio.run(experiments.reproduce(context, id, posted))
    execution = done.execution
    result, code = ("not_run", 3) if execution.not_run else ("fails", 1)
    result, code = ("passes", 0) if execution.passed else (result, code)
    lines = [f"{done.id} {done.title}", f"$ {done.experiment.command_line}", execution.output]
    lines.append(f"The experiment {execution.summary}.")
    about = {"id": done.id, "title": done.title, "result": result, "experiment": done.experiment}
    show(about | {"execution": execution}, format, "\n".join(filter(None, lines)))
    raise SystemExit(code)


async def _posted(pr: str, env_file: Path | None) -> list[Finding]:
    from codejury.pulls.pull_requests import connect_to_host
    from codejury.pulls.state import posted_findings

    async with connect_to_host(pr, cwd=Path.cwd(), env_file=env_file) as connection:
        return await posted_findings(connection.host, connection.topic)
