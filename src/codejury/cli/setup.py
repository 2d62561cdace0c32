"""`init` and `doctor`."""

import asyncio
import sys
from pathlib import Path

import click
from msgspec.structs import replace

from codejury.app.context import AppContext, open_context
from codejury.cli.failures import BAD_INPUT
from codejury.cli.output import new_page, print_page
from codejury.cli.recording import recording_edits
from codejury.cli.shell import (
    env_file_option,
    format_option,
    interactive,
    read_text_argument,
    show,
    warn,
)
from codejury.domain.errors import UserError
from codejury.domain.providers import PROVIDERS
from codejury.models.advice import how_to_add_a_model
from codejury.report.escaping import terminal_line
from codejury.settings.files import repository_file
from codejury.setup import choosing_models
from codejury.setup.choosing_models import ModelChoice
from codejury.setup.ci_workflow import WORKFLOW
from codejury.setup.moves import destinations, moves
from codejury.setup.starters import Roster, write_starter

_STYLES = {"ok": "good", "note": "dim", "warning": "warning", "failed": "bad bold"}


@click.command()
@click.option("--key", metavar="KEY|-", help="An API key to save; `-` reads standard input.")
@click.option("--provider", help="Use this provider, agent CLI or `ollama`, and no other.")
@click.option("--model", help="Default: the provider's own choice.")
@click.option("--base-url", metavar="URL", help="An OpenAI-compatible endpoint to use.")
@click.option("--yes", "-y", is_flag=True, help="Use the first agent CLI or Ollama that is found.")
@click.option(
    "--roster",
    type=click.Choice(["debate", "declarative"], case_sensitive=False),
    help="Write settings for a debate: with OpenRouter's models, or with your own providers'.",
)
@click.option(
    "--file-format",
    type=click.Choice(["yaml", "json"], case_sensitive=False),
    default="yaml",
    show_default=True,
    help="The format of the repository's settings file.",
)
@click.option("--ci", is_flag=True, help="Write a GitHub workflow that reviews pull requests.")
@click.option("--force", is_flag=True, help="Replace an existing key, model or file.")
@format_option
@recording_edits()
def init(
    key: str | None,
    provider: str | None,
    model: str | None,
    base_url: str | None,
    yes: bool,
    roster: Roster | None,
    file_format: str,
    ci: bool,
    force: bool,
    format: str,
) -> None:
    """Choose a model, and give this repository a settings file if it has none."""
    seating = ModelChoice(provider, model, key and _read_key(key), base_url)
    with _context(project_file=not roster) as context:  # a file about to be replaced may be broken
        existing = repository_file(context.root, context.home)
        if ci and not context.repository:
            raise UserError("--ci needs a git repository. Run it inside one.")
        for path in (existing if roster else None, context.root / WORKFLOW if ci else None):
            if path and path.exists():
                _confirm_replacing(str(path), force)
        unseated = not choosing_models.jurors(context) and roster != "debate"
        if seating == ModelChoice() and unseated and (yes or interactive() or not ci):
            seating = _choose(context, yes)
        before = destinations(context)
        written = _seat(context, seating, force)
        if roster or (context.repository and not existing and not ci):
            written += write_starter(context.root, context.home, roster, file_format)

    with _context() as context:
        advice = [*([] if unseated else moves(before, destinations(context))), *_advice(context)]
        if ci:
            workflow, secrets = choosing_models.write_ci(context, force=True)
            written.append(workflow)
            advice.append(
                f"Add the repository secrets that you use ({', '.join(secrets)}). The workflow "
                "installs from OWNER/codejury, or from the variable CODEJURY_REPOSITORY."
            )
        if any(_belongs_to_repository(path, context) for path in written):
            advice.insert(0, "Commit the new files in the repository, so that your team has them.")
        seats = list(dict.fromkeys(str(seat.route) for seat in choosing_models.jurors(context)))
    lines = [f"Wrote {path}" for path in written] + [f"Jurors: {', '.join(seats)}"] * bool(seats)
    show({"written": written, "jurors": seats, "next": advice}, format, "\n".join(lines + advice))


@click.command()
@click.option(
    "--live", is_flag=True, help="Have each model review a tiny change. This makes paid calls."
)
@env_file_option
@format_option
def doctor(live: bool, env_file: Path | None, format: str) -> None:
    """Check the settings, the jury and the tools. Exits 2 if a check failed."""
    from codejury.setup.doctor import examine

    checks = asyncio.run(examine(Path.cwd(), env_file=env_file, live=live))
    healthy = all(check.status != "failed" for check in checks)
    if format == "json":
        show({"ok": healthy, "checks": checks}, format, "")
    else:
        page, width = new_page(), max(len(check.name) for check in checks) + 2
        for check in checks:
            lead = check.status.ljust(9) + check.name.ljust(width)
            text = f"{check.detail}\n{check.remedy}"
            page.prose(text, lead=lead, lead_style=_STYLES[check.status])
        print_page(page)
    if not healthy:
        sys.exit(BAD_INPUT)


def offer_model_setup() -> bool:
    """Before a review with no model, offer a person to seat one. True if they did."""
    if not interactive():
        return False
    with recording_edits(), _context() as context:
        if choosing_models.jurors(context):
            return False
        warn("No model is set up yet. Without one, only the built-in checks run.")
        return bool(_seat(context, _choose(context, yes=False), force=False))


def _context(project_file: bool = True) -> AppContext:
    return asyncio.run(open_context(Path.cwd(), project_file=project_file))


def _choose(context: AppContext, yes: bool) -> ModelChoice:
    for found in asyncio.run(choosing_models.candidates(context)):
        name = " ".join(filter(None, (found.provider, found.model)))
        question = terminal_line(f"Found {name}. Send it your code to review?")
        if yes or (interactive() and click.confirm(question, err=True)):
            return found
        if not interactive():
            model = f" --model {found.model}" if found.model else ""
            warn(f"Found {name}. To use it: codejury init --provider {found.provider}{model}")
    if yes or not interactive():
        return ModelChoice()
    key = click.prompt(
        "Paste an API key, or press Enter to skip", "", True, show_default=False, err=True
    )
    if not (key := key.strip()) or choosing_models.provider_of_key(key):
        return ModelChoice(key=key or None)
    names = [name for name, known in PROVIDERS.items() if known.key_env and known.url]
    return ModelChoice(
        click.prompt("Which provider is this key for?", type=click.Choice(names), err=True), key=key
    )


def _seat(context: AppContext, seating: ModelChoice, force: bool) -> list[Path]:
    if choosing_models.lacks_key(context, seating):
        seating = replace(seating, key=_read_key("-"))
    plan = choosing_models.plan_seating(context, seating)
    if names := choosing_models.overwritten(context, plan):
        _confirm_replacing(f"A value for {' and '.join(names)}", force)
    return asyncio.run(choosing_models.apply_seating(context, plan))


def _read_key(argument: str) -> str:
    if argument == "-" and interactive():
        argument = click.prompt("API key", hide_input=True, err=True)
    try:
        return read_text_argument(argument)
    except UserError:
        raise UserError("No key was given. Pipe it in, with --key -.") from None


def _confirm_replacing(what: str, force: bool) -> None:
    if not (force or (interactive() and click.confirm(f"{what} exists. Replace it?", err=True))):
        raise UserError(f"{what} already exists, and nothing was changed. --force replaces it.")


def _belongs_to_repository(path: Path, context: AppContext) -> bool:
    return path.is_relative_to(context.root) and not path.is_relative_to(context.home)


def _advice(context: AppContext) -> list[str]:
    if not choosing_models.jurors(context):
        return [f"No model is set up. {how_to_add_a_model(context.env, 'codejury init --key -')}"]
    if obstacles := choosing_models.obstacles(context):
        return [f"They cannot be used yet: {'; '.join(obstacles)}"]  # one may end in a command
    return ["Next: `codejury review`, or `codejury doctor --live` to try each model."]
