"""The events of deliberation in words, for the trace and the plan."""

from forethought.state.event import Event


def note_on(event: Event) -> str:
    """Nothing for an event of another kind."""
    data = event.data
    match event.type:
        case "strategy.chosen":
            return f"The strategy is {data['strategy']}, by {data['by']}. The mode is {data['mode']}."
        case "context.provided":
            outcome = f"was left out: {data['error']}" if "error" in data else "was read."
            return f"Context from {data['provider']} {outcome}"
        case "memory.judged":
            return "What is remembered answers the request." if data["enough"] else "What is remembered is not enough."
        case "plan.scored":
            return " ".join([f"The plan scores {data['overall']:.0%}.", *data["issues"]])
        case "plan.searched":
            scores = ", ".join(f"{candidate['score']:.0%}" for candidate in data["candidates"])
            return f"The search found plans that score {scores}, and chose number {data['chosen'] + 1}."
        case "plan.critiqued":
            verdict = f"changed the plan: {data['change']}" if data["change"] else "kept the plan."
            return " ".join([f"A critique {verdict}", *(f"{asked} {said}" for asked, said in data["reasons"].items())])
        case "step.verified":
            return f'"{data["step"]}" waits for {data["tool"]} to verify it.'
        case "phase.judged":
            return f"The criterion is {'met' if data['met'] else 'not met'}: {data['criterion']} {data['reason']}"
        case "run.escalated":
            return f"The failure of {', '.join(data['because'])} goes up to {data['to']}."
        case "run.circling":
            return str(data["reason"])
        case "answer.weighed":
            return " ".join([f"Confidence is {data['score']:.0%}.", *data["reasons"]])
    return ""
