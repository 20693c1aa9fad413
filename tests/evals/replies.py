"""The replies with which a model makes each agent carry out given calls."""

from forethought import ScriptedModel

calling = ScriptedModel.calls


def replies_for(agent, calls, answer):
    """One call a reply, which suits any task."""
    if agent == "stepwise":
        made = [{"thought": "Next.", "tool": name, "arguments": args} for name, args in calls]
        return [*made, {"thought": "Done.", "answer": answer}]
    if agent == "deepagents":
        calls = [_in_deepagents_terms(*call) for call in calls]
    return [*map(calling, calls), answer]


def _in_deepagents_terms(name, args):
    if name == "search_files":
        return "grep", args | {"output_mode": "content"}
    if name in ("read_file", "write_file", "edit_file"):
        renamed = {"path": "file_path", "old": "old_string", "new": "new_string"}
        args = {renamed.get(key, key): value for key, value in args.items()}
    return name, {key: f"/{value}" if key.endswith("path") else value for key, value in args.items()}
