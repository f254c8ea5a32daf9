"""Random valid graphs."""

from tests.support.definitions import (
    HOUR,
    INBOX,
    MINUTE,
    SECOND,
    approval,
    compute,
    end,
    graph,
    hold,
    link,
    reply,
    signal,
    step,
    task,
    timeout,
    timer,
    work,
)

SPANS_MS = [1, SECOND, 20 * SECOND, 10 * MINUTE, 3 * HOUR]
CONDITIONS = ["true", "true", "false", "goal.hop_count % 2 == 0", "now_ms % 3 == 0", "input.no_such_field"]
CALENDAR = {"timezone": "America/New_York", "hours": {"mon": [["09:00", "17:00"]], "thu": [["22:00", "06:00"]]}}


def maybe(rng, chance, **fields):
    return fields if rng.random() < chance else {}


def random_wait(rng, *, as_node):
    policies = ["cancel", "remind", "escalate", "resume"]
    limit = timeout(rng.choice(SPANS_MS), rng.choice(policies), escalate_to="reviewers", remind_every_ms=HOUR)
    decided = approval(**maybe(rng, 0.6 * (as_node or limit["on_timeout"] != "resume"), timeout=limit))
    return rng.choice([timer(rng.choice(SPANS_MS)), decided, signal(timeout=limit)])


def random_step(rng, name, earlier, *, in_case):
    after = rng.sample(earlier, rng.randint(0, min(2, len(earlier))))
    common = {**maybe(rng, 0.2, when=rng.choice(CONDITIONS)), **maybe(rng, 0.3, join="any")}
    job = {
        "retry_policy": {"max_attempts": rng.randint(1, 3), "initial_delay_ms": rng.choice(SPANS_MS)},
        **maybe(rng, 0.35, acts=True),
        **maybe(rng, 0.2, idempotent=True),
        **maybe(rng, 0.2, timeout_ms=rng.choice(SPANS_MS)),
        **maybe(rng, 0.2, output_schema={"type": "object"}),
        **maybe(rng, 0.3, undo=rng.choice([{"kind": "task"}, {"kind": "set", "value": 0}])),
    }
    kinds = [
        compute(name, rng.choice([1, "{{ input }}", "x" * 600]), after=after, **common),
        task(name, after=after, **common, **job),
        task(name, after=after, **common, **job),
        step(name, after, action={"kind": "http", "method": "POST", "url": "https://example.com"}, **common, **job),
        step(name, after, wait=random_wait(rng, as_node=False), **common),
    ]
    replies = [reply("{{ size(case.batch) }}", name, after, interim=rng.random() < 0.2)] * 4
    return rng.choice(kinds + replies if in_case else kinds)


def random_node(rng, name, *, in_case):
    if rng.random() < 0.2:
        return hold(name, random_wait(rng, as_node=True))
    steps = []
    for place in range(rng.randint(0, 4)):
        steps.append(random_step(rng, f"s{place}", [other["node_id"] for other in steps], in_case=in_case))
    return work(name, *steps)


def keys_of(node):
    if node["kind"] == "workflow":
        return ["on", "aside"]
    wait = node["wait"]
    outcomes = {"approval": ["approve", "deny"], "inbox": ["message", "nudge"]}.get(wait["kind"], ["woken"])
    return outcomes + ["timeout"] * (wait.get("timeout", {}).get("on_timeout") == "resume")


def random_edges(rng, nodes, terminals, *, in_case):
    """Each node's first edge leads to the next, so that all are reached and all can end."""
    names, edges = [node["node_id"] for node in nodes], []
    for place, node in enumerate(nodes):
        onward = names[place + 1] if place + 1 < len(names) else names[0] if in_case else terminals[0]
        for rank, key in enumerate(keys_of(node)):
            target = rng.choice(names + terminals) if rank else onward
            automatic = node["kind"] == "workflow" and rng.random() < (0.9 if in_case else 0.6)
            gate = {"required": True, **maybe(rng, 0.5, expires_after_ms=rng.choice(SPANS_MS))}
            gate |= maybe(rng, 0.3, approver_scope="reviewers")
            fields = maybe(rng, 0.15 * (target not in terminals), approval=gate)
            fields |= {"when": rng.choice(CONDITIONS) if rng.random() < 0.3 else "true"} if automatic else {}
            edges.append(link(node["node_id"], key, target, **fields))
    return edges


def random_clock(rng, name):
    effects = [{"notify": "assignee"}, {"escalate_to": "reviewers"}, {"raise": "nudge"}]
    return {
        "clock_id": name,
        "starts": rng.choice(["open", "message"]),
        "stops": rng.choice(["reply", "close"]),
        "target_ms": rng.choice(SPANS_MS[1:]),
        "by_priority": {"urgent": rng.choice(SPANS_MS)},
        "business_hours": rng.random() < 0.3,
        "pause_for_customer": rng.random() < 0.5,
        "ladder": [
            {"offset_ms": rng.choice([-MINUTE, 0, HOUR]), **rng.choice(effects)} for _ in range(rng.randint(0, 3))
        ],
    }


def random_graph(rng, *, in_case):
    nodes = [random_node(rng, f"n{place}", in_case=in_case) for place in range(rng.randint(1, 3))]
    fields = {
        "goal_policy": {
            "max_hops": rng.choice([3, 20, 150]),
            "on_limit": rng.choice(["pause_for_review", "pause_for_review", "fail"]),
            **maybe(rng, 0.2, max_total_tokens=300),
        }
    }
    if in_case:
        nodes.insert(0, hold("inbox", INBOX | maybe(rng, 0.2, timeout=timeout(3 * HOUR, "resume"))))
        fields["case"] = {
            "quiet_window_ms": rng.choice([0, 4 * SECOND]),
            "idle_end_ms": rng.choice([2 * HOUR, 1000 * HOUR]),
            "adopt": rng.choice(["pinned", "at_rest"]),
            "calendar": CALENDAR,
            "clocks": [random_clock(rng, name) for name in rng.sample(["a", "b", "c"], rng.randint(0, 3))],
        }
    terminals = [end(), end("halt", "pause"), end("lost", "fail")]
    edges = random_edges(rng, nodes, [node["node_id"] for node in terminals], in_case=in_case)
    reached = {edge["to_node_id"] for edge in edges}
    return graph(nodes + [node for node in terminals if node["node_id"] in reached], edges, **fields)
