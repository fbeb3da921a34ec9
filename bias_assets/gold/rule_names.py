"""The rules that build a reference, by task."""

from bias_assets.settings import Task

RULES: dict[Task, tuple[str, ...]] = {
    "scores": ("mean", "median"),
    "labels": ("majority", "dawid_skene"),
    "spans": ("majority", "union", "intersection"),
}
ON_REQUEST: dict[Task, tuple[str, ...]] = {"scores": ("majority",), "labels": (), "spans": ()}
DEFAULT_RULE = {task: rules[0] for task, rules in RULES.items()}
MAX_PANEL = 12  # with more annotators, none is a reference or a system by themselves
