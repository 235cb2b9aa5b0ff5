"""The `code` scorer: the reply's Python passes the test's own tests, in a sandbox."""

import ast
import re
import textwrap
import warnings

from pydantic import BaseModel, Field

from whybench.errors import BadTest
from whybench.records.round import Grade
from whybench.records.suite import Test
from whybench.scoring.sandbox import Sandbox
from whybench.scoring.scorer import (
    NoAnswer,
    NoGrade,
    ScoredReply,
    fenced_blocks,
    make_grade,
    read_options,
)

_LANGUAGES = ("", "python", "python3", "py")
_START = re.compile(
    r"^(?:(?:async )?def \w+\(|class \w+[(:]|import \w|from [\w.]+ import |@\w)", re.M
)
_DEFINED = re.compile(r"^(?:(?:async )?def|class) (\w+)", re.MULTILINE)
_DECLARATIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Import, ast.ImportFrom)
_MISSING_IMPORT = re.compile(r"(?:ModuleNotFound|Import)Error in the (\w+), at `([^`]+)`")
_MAX_CHARACTERS = 200_000
_MAX_CUTS = 20


class CodeOptions(BaseModel):
    tests: str = Field(min_length=1)
    preamble: str = ""


def code(test: Test, reply: ScoredReply, sandbox: Sandbox | None = None) -> Grade:
    """Say whether the tests run to their end after the reply's code."""
    options = read_options(test, CodeOptions)
    if (tests := _tree(options.tests)) is None or not tests.body:
        raise BadTest(
            "options.tests is not valid Python, or tests nothing.",
            "Give statements that raise on failure, such as `assert add(1, 2) == 3`.",
        )
    stub = _complete(options.preamble)
    source = _source(reply, options)
    if sandbox is None:
        raise NoGrade("the code has yet to run")
    if _is_body(source, options.preamble):
        parts = {"reply": _continue_stub(options.preamble, source)}
    else:
        parts = {"preamble": stub, "reply": textwrap.dedent(source)}
    return run_tests(test, parts, sandbox).but(answer=source[:200])


def run_tests(test: Test, parts: dict[str, str], sandbox: Sandbox) -> Grade:
    """Run a program, and then the tests. An import that only the test asks for is not its fault."""
    options = read_options(test, CodeOptions)
    failure = sandbox.run(parts | {"tests": options.tests})
    missing = _MISSING_IMPORT.match(failure or "")
    if missing and (missing[1] == "tests" or missing[2] in options.preamble):
        raise NoGrade(
            f"the test imports a package other than NumPy, which the sandbox lacks: {failure}"
        )
    return make_grade(failure is None, None, failure or "passes the tests")


def _complete(preamble: str) -> str:
    """Complete the stub, for the imports and helpers that a full function may rely on."""
    for program in (preamble, _continue_stub(preamble, "pass")):
        if _tree(program):
            return program
    raise BadTest(
        "options.preamble is not valid Python.",
        "Give imports and helpers, and end with the head of the function to be written.",
    )


def _continue_stub(preamble: str, body: str) -> str:
    head = preamble.rstrip()
    if body[:1].isspace():
        return f"{head}\n{body}"
    # Servers strip a reply, which unindents only its first line.
    attempts = (f"{head}\n{textwrap.indent(body, '    ')}", f"{head}\n    {body}")
    has_lost_indent = all(not line[:1].strip() for line in body.split("\n")[1:])
    return next(filter(_tree, attempts[::-1] if has_lost_indent else attempts), attempts[0])


def _is_body(source: str, preamble: str) -> bool:
    stubs = _DEFINED.findall(preamble)
    if not stubs or stubs[-1] in _DEFINED.findall(textwrap.dedent(source)):
        return False
    return source[:1].isspace() or not re.search(rf"^{stubs[-1]} ?=", source, re.MULTILINE)


def _source(reply: ScoredReply, options: CodeOptions) -> str:
    if len(reply.text) > _MAX_CHARACTERS:
        raise NoAnswer(f"it is over {_MAX_CHARACTERS:,} characters long")
    blocks = [b for b in fenced_blocks(reply.text) if b.language in _LANGUAGES and b.text.strip()]
    # A reply that is cut off while it explains its code has answered.
    defining = [block for block in blocks if _DEFINED.search(block.text)]
    if not reply.finished and not (defining and defining[-1].closed):
        raise NoAnswer("its code was not complete")
    if blocks:
        return _solution([block.text.strip("\n") for block in blocks], options)
    if source := _find_unfenced(reply, options.preamble):
        return source
    raise NoAnswer("the reply has no Python code")


def _solution(blocks: list[str], options: CodeOptions) -> str:
    """Return the last block that defines what is tested, after what the others declare."""
    tested = set(_DEFINED.findall(options.preamble)[-1:] or re.findall(r"\w+", options.tests))
    defining = [i for i, b in enumerate(blocks) if tested & {*_DEFINED.findall(textwrap.dedent(b))}]
    if not defining:
        return blocks[0]
    last = defining[-1]
    others = [_declarations(block) for index, block in enumerate(blocks) if index != last]
    return "\n\n".join([*filter(None, others), _without_examples(blocks[last])])


def _declarations(block: str) -> str:
    """Give what a block declares. One that only shows how to call the solution declares nothing."""
    tree = _tree(block)
    nodes = tree.body if tree else []
    kept = [node for node in nodes if isinstance(node, _DECLARATIONS)]
    is_example = len(kept) < len(nodes) and not _DEFINED.search(block)
    return "" if is_example else "\n".join(map(ast.unparse, kept))


def _without_examples(block: str) -> str:
    """Drop the prints and assertions at a reply's end, which are no part of its solution."""
    tree = _tree(block)
    end = None
    for node in reversed(tree.body if tree else ()):
        if not re.match(r"assert\b|print\(", ast.unparse(node)) or node.col_offset:
            break
        end = node.lineno - 1
    return "\n".join(block.split("\n")[:end]).rstrip()


def _find_unfenced(reply: ScoredReply, preamble: str) -> str | None:
    """Return the whole reply, or else the code between its prose."""
    text = reply.text.rstrip()
    start = _START.search(text)
    texts = [text] if reply.strict or not start else [text, text[start.start() :]]
    for candidate in texts:
        cuts = [] if reply.strict else [m.start() for m in re.finditer(r"\n(?=\S)", candidate)]
        for end in [len(candidate), *cuts[: -_MAX_CUTS - 1 : -1]]:
            source = candidate[:end]
            whole = _continue_stub(preamble, source) if _is_body(source, preamble) else source
            if re.search(r"\b(?:def|class|return|yield|lambda)\b|=", source) and _tree(whole):
                return source
    return texts[-1] if start and (not reply.strict or start.start() == 0) else None


def _tree(source: str) -> ast.Module | None:
    """Parse code, which runs none of it."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
