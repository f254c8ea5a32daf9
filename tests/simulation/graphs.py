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
    decided |= maybe(rng, 0.25, needed_when=rng.choice(CONDITIONS[:-1] if as_node else CONDITIONS)) | maybe(
        rng, 0.2, approver_scope="reviewers"
    )
    return rng.choice([timer(rng.choice(SPANS_MS)), decided, signal(timeout=limit)])


def random_step(rng, name, earlier, *, in_case, may_call):
    before = rng.sample(earlier, rng.randint(0, min(2, len(earlier))))
    after, may_join = [other["node_id"] for other in before], not any("wait" in other for other in before)
    common = {**maybe(rng, 0.2, when=rng.choice(CONDITIONS)), **maybe(rng, 0.3 * may_join, join="any")}
    common |= maybe(rng, 0.15, on_failure="continue")
    job = {
        "retry_policy": {"max_attempts": rng.randint(1, 3), "initial_delay_ms": rng.choice(SPANS_MS)},
        **maybe(rng, 0.35, acts=True),
        **maybe(rng, 0.4, idempotent=True),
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
    if rng.random() < 0.3:
        fan = {"for_each": rng.choice(["{{ [] }}", "{{ [1] }}", "{{ [1, 2, 3] }}", "{{ [1, 2, 3] }}", "{{ 1 }}"])}
        fan["max_parallel"] = rng.randint(1, 3)
        call = {"kind": "goal", "orchestration_id": rng.choice(["child"] * 9 + ["absent"]), "input": {"n": 0}}
        calls = [step(name, after, action=call | maybe(rng, 0.25, detach=True), **common)] * 2 * may_call
        return rng.choice([*calls, *(one | fan for one in [*kinds[:4], *calls])])
    replies = [reply("{{ size(case.batch) }}", name, after, interim=rng.random() < 0.2, review=rng.random() < 0.3)] * 4
    changes = [{"type": "take_over"}, {"type": "note", "text": "{{ now_ms }}"}, {"type": "set", "priority": "urgent"}]
    update = step(name, after, action={"kind": "update", "update": rng.choice(changes)})
    return rng.choice([*kinds, *replies, update] if in_case else kinds)


def refund(rng, name):
    """The shape in which people and workflows meet most: an approval, a payment and a word to the customer."""
    action = rng.choice([{"kind": "task"}, {"kind": "http", "method": "POST", "url": "https://example.com"}])
    pay = step("s2", ["s1"], action=action, acts=True, retry_policy={"max_attempts": 2, "initial_delay_ms": SECOND})
    ask = step("s1", ["s0"], wait=approval(**maybe(rng, 0.3, needed_when=rng.choice(CONDITIONS[:5]))))
    return work(name, task("s0"), ask, pay, reply("Paid", "s3", ["s2"], review=rng.random() < 0.3))


def random_node(rng, name, *, in_case, may_call):
    if rng.random() < 0.2:
        return hold(name, random_wait(rng, as_node=True))
    if in_case and rng.random() < 0.3:
        return refund(rng, name)
    steps = []
    for place in range(rng.randint(0, 4)):
        steps.append(random_step(rng, f"s{place}", steps, in_case=in_case, may_call=may_call))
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
        for rank, key in enumerate(keys_of(node) + ["reply"] * (node["node_id"] == "inbox" and rng.random() < 0.3)):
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


def random_graph(rng, *, in_case, may_call=False):
    nodes = [random_node(rng, f"n{place}", in_case=in_case, may_call=may_call) for place in range(rng.randint(1, 3))]
    fields = {
        "goal_policy": {
            "max_hops": rng.choice([3, 20, 150]),
            "on_limit": rng.choice(["pause_for_review", "pause_for_review", "fail"]),
            **maybe(rng, 0.2, max_total_tokens=300),
        }
    }
    if in_case:
        nodes.insert(0, hold("inbox", INBOX | maybe(rng, 0.4, timeout=timeout(3 * HOUR, "resume"))))
        fields["case"] = {
            "quiet_window_ms": rng.choice([0, 4 * SECOND]),
            "idle_end_ms": rng.choice([2 * HOUR, 1000 * HOUR]),
            "adopt": rng.choice(["pinned", "at_rest"]),
            "calendar": CALENDAR,
            "clocks": [random_clock(rng, name) for name in rng.sample(["a", "b", "c"], rng.randint(0, 3))],
        }
    terminals = [end(), end("halt", "pause"), end("lost", "fail")]
    edges = random_edges(rng, nodes, [node["node_id"] for node in terminals], in_case=in_case)
    if in_case and rng.random() < 0.3:
        nodes.append(work("bye", reply("Goodbye", review=rng.random() < 0.3)))
        edges += [link("inbox", "close", "bye"), link("bye", "on", "done", when="true")]
    reached = {edge["to_node_id"] for edge in edges}
    return graph(nodes + [node for node in terminals if node["node_id"] in reached], edges, **fields)
