"""The one function that every action and tool call passes.

It reads nothing but the owner's settings, so no issue, tool or model has a say in it.
"""

from typing import Literal

from codejury.domain.stewardship import Action, Worker
from codejury.settings.schema import Settings
from codejury.settings.schema.steward import ActionClasses

Ruling = Literal["run", "ask", "propose", "deny"]
UNCLASSIFIED = "unclassified"  # a tool to which the owner has given no class

_CLASSES: dict[Worker, str] = {
    **dict.fromkeys(("research", "audit", "index", "prune"), "investigate"),
    **dict.fromkeys(("fix", "revise", "resume"), "fix_pr"),
    "ship": "propose",
}


def permit(
    settings: Settings,
    action_class: str,
    *,
    approved: bool = False,
    lookup: bool = False,
    pushes: bool = False,
) -> Ruling:
    """`approved`: the owner said yes to this very action. `lookup`: it is a step of thinking."""
    classes = settings.action_classes
    if action_class == UNCLASSIFIED:
        leaves = {"ask"}
    elif action_class in ActionClasses.__struct_fields__:
        leaves = {getattr(classes, action_class)}
    else:
        return "deny"
    if action_class == "self_modify":
        leaves.add(classes.fix_pr)  # it writes code too
    if pushes:
        leaves.add(classes.propose)
    only_reads = lookup and action_class == "investigate" and leaves == {"allow"}
    if settings.identity.mode == "shadow" and not only_reads:
        return "propose"
    if "deny" in leaves:
        return "deny"
    return "ask" if "ask" in leaves and not approved else "run"


def ruling_on(action: Action, settings: Settings, *, approved: bool = False) -> Ruling:
    return permit(settings, class_of(action, settings), approved=approved, pushes=action.pushes)


def class_of(action: Action, settings: Settings) -> str:
    """By the settings as they are now, not as they were when the action was stored."""
    match action.worker:
        case "command":
            worker = settings.steward.workers.get(action.target)
            return worker.action_class if worker else "unknown"
        case "tool":
            name, _, tool = action.target.partition("/")
            server = next((s for s in settings.mcp.servers if s.name == name and s.enabled), None)
            if server is None:
                return "unknown"
            return server.tools.get(tool) or server.tools.get("*", UNCLASSIFIED)
        case worker_name:
            found = _CLASSES[worker_name]
            return "self_modify" if found == "fix_pr" and action.own_source else found
