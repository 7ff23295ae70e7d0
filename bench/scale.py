#!/usr/bin/env python3
"""Times each feature at a size and at ten times that size. Usage: scale.py BINARY [CASE...]"""

import json
import random
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from harness import Json, Model, Project, Reply, Timing

MCP_SERVER = Path(__file__).resolve().parents[1] / "crates/subagent/tests/fixtures/mcp_server.py"
BYPASS = "--dangerously-skip-permissions"
OPENAI = ("--model", "openai/test")
RAISED_CAPS = """[limits]
max_turns = 5000
max_requests = 5000
max_agents = 5000
max_concurrent_agents = 1000
"""


def require(is_so: bool, what: str) -> None:
    if not is_so:
        raise SystemExit(f"the work was not done: {what}")


def worker(project: Project, keys: str = "") -> None:
    text = f"---\nname: worker\ndescription: Use for work.\n{keys}\n---\nWORKER-BODY\n"
    project.write(".claude/agents/worker.md", text)


def turns(project: Project, size: int, call: tuple[str, Json], *flags: str) -> Timing:
    replies = iter([Reply(calls=[call])] * size + [Reply()])
    project.model.script = lambda _body: next(replies)
    timing = project.run("run", "worker", "work", *flags)
    require(next(replies, None) is None, "turns are left")
    require(b'"is_error":true' not in project.model.last_body, "a call failed")
    return timing


def reads(project: Project, size: int, flags: tuple[str, ...] = (), keys: str = "") -> Timing:
    worker(project, keys)
    project.write("notes", "a line of ordinary length, as in code\n" * 10)
    return turns(project, size, ("Read", {"file_path": "notes"}), *flags)


def hooks(project: Project, size: int) -> Timing:
    hook = {"PreToolUse": [{"hooks": [{"type": "command", "command": "cat >>seen"}]}]}
    timing = reads(project, size, ("--trust",), f"hooks: {json.dumps(hook)}")
    require((project.root / "seen").read_text().count("PreToolUse") == size, "hooks")
    return timing


def commands(project: Project, size: int, flags: tuple[str, ...] = ()) -> Timing:
    worker(project, "tools: Bash")
    project.commit()
    return turns(project, size, ("Bash", {"command": "ls"}), *flags)


def mcp_calls(project: Project, size: int) -> Timing:
    worker(project)
    server = {"command": "python3", "args": [str(MCP_SERVER), str(project.home / "log")]}
    config = json.dumps({"mcpServers": {"s": server}})
    return turns(project, size, ("mcp__s__echo", {"text": "x"}), BYPASS, "--mcp-config", config)


def deltas(project: Project, size: int, flags: tuple[str, ...] = ()) -> Timing:
    project.model.script = lambda _body: Reply(["word "] * size)
    timing = project.run("-p", "talk", *flags)
    require(timing.stdout.count("word") == size, "words")
    return timing


def slow_agents(project: Project, size: int) -> Timing:
    """The longest chain is three replies of one second."""
    worker(project)
    call = ("Agent", {"subagent_type": "worker", "prompt": "work", "description": "work"})

    def script(body: bytes) -> Reply:
        delegates = b"WORKER-BODY" not in body and b"tool_result" not in body
        return Reply(calls=[call] * size * delegates, delay=1)

    project.model.script = script
    timing = project.run("-p", "go", "--output-format", "json")
    statuses = [child["status"] for child in json.loads(timing.stdout)["subagents"]]
    require(statuses == ["completed"] * size, "agents")
    return timing


def worktree(project: Project, size: int) -> Timing:
    worker(project, "isolation: worktree")
    for number in range(size):
        project.write(f"src/{number % 100}/{number}.txt", f"file {number}\n" * 50)
    project.commit()
    return turns(project, 1, ("Read", {"file_path": "src/0/0.txt"}))


def library(project: Project, size: int, command: tuple[str, ...], expected: str) -> Timing:
    chance = random.Random(1)
    words = ["".join(chance.choices("abcdefghijklmnop", k=7)) for _ in range(3000)]
    for number in range(size):
        description, body = (" ".join(chance.choices(words, k=length)) for length in (30, 300))
        head = f"name: agent-{number}\ndescription: Use when {description}.\ntools: Read, Grep"
        project.write(f".claude/agents/agent-{number}.md", f"---\n{head}\n---\n{body}\n")
    if command[0] == "--":
        project.env["SUBAGENT_COMPLETE"] = "fish"
    timing = project.run(*command)
    require(expected.format(size - 1) in timing.stdout, expected)
    return timing


def past_runs(project: Project, size: int) -> Timing:
    project.run("-p", "go")
    runs = project.home / ".local/state/subagent/runs"
    transcript = next(runs.glob("*/main.jsonl")).read_text()
    for number in range(1, size):
        project.write(runs / f"{number:036}/main.jsonl", transcript)
    timing = project.run("runs", "--all")
    require(timing.stdout.count("completed") == size, "runs")
    return timing


def long_transcript(project: Project, size: int, command: str) -> Timing:
    """Repeats a real turn until the transcript has `size` MB. The model's window holds it all."""
    config = RAISED_CAPS + "[models.claude-huge]\nwindow = 100000000\n"
    project.write(project.home / ".config/subagent/config.toml", config)
    worker(project)
    project.write("notes", "a line of ordinary length, as in code\n" * 500)
    turns(project, 1, ("Read", {"file_path": "notes"}), "--model", "claude-huge")
    path = next(project.home.glob(".local/state/subagent/runs/*/main.jsonl"))
    lines = path.read_text().splitlines(keepends=True)
    turn, call_id = "".join(lines[3:6]), json.loads(lines[4])["call"]["id"]
    copies = (turn.replace(f'"{call_id}"', f'"r{n}"') for n in range(size * 10**6 // len(turn)))
    path.write_text("".join([*lines[:3], *copies, *lines[6:]]))
    project.model.script = lambda _body: Reply()
    timing = project.run(command, path.parent.name, *["more"] * (command == "resume"))
    require("done" in timing.stdout, "an answer")
    return timing


def batch(project: Project, size: int) -> Timing:
    worker(project)
    items = "".join(f"item {number}\n" for number in range(size))
    timing = project.run("run", "worker", "Check {}", "--each", "-", "--jobs", "8", stdin=items)
    require(timing.stdout.count('"status":"completed"') == size, "tasks")
    return timing


def on_library(expected: str, *command: str) -> Callable[[Project, int], Timing]:
    return partial(library, command=command, expected=expected)


CASES: dict[str, tuple[int, Callable[[Project, int], Timing]]] = {
    "turns": (90, reads),
    "turns-openai": (90, partial(reads, flags=OPENAI)),
    "deltas": (5000, deltas),
    "deltas-openai": (5000, partial(deltas, flags=OPENAI)),
    "slow-agents": (100, slow_agents),
    "commands-plain": (20, partial(commands, flags=(BYPASS,))),
    "commands-confined": (20, commands),
    "hooks": (20, hooks),
    "mcp-calls": (20, mcp_calls),
    "worktree": (2000, worktree),
    "list": (1000, on_library("agent-{}", "list")),
    "explain": (1000, on_library("Grep", "explain", "agent-7")),
    "completion": (1000, on_library("agent-{}", "--", "subagent", "run", "agent-")),
    "doctor": (1000, on_library("findings", "doctor", "--format", "json")),
    "runs": (1000, past_runs),
    "resume": (10, partial(long_transcript, command="resume")),
    "show-run": (10, partial(long_transcript, command="runs")),
    "batch": (1000, batch),
}


def main() -> None:
    binary, names = Path(sys.argv[1]).resolve(), sys.argv[2:] or CASES
    print("| Case | Size | Wall ms | CPU ms | Peak MB | Sent MB |\n|---|--:|--:|--:|--:|--:|")
    for name in names:
        small, case = CASES[name]
        for size in (small, small * 10):
            with tempfile.TemporaryDirectory() as scratch, Model() as model:
                project = Project(binary, Path(scratch), model)
                project.write(project.home / ".config/subagent/config.toml", RAISED_CAPS)
                took = case(project, size)
                model.shutdown()
            cells = f"{took.wall_ms:,.0f} | {took.cpu_ms:,.0f} | {took.peak_mb:.0f}"
            print(f"| `{name}` | {size:,} | {cells} | {took.sent_mb:.1f} |", flush=True)


if __name__ == "__main__":
    main()
