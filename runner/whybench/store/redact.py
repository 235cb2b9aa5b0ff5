"""What is meant for sharing leaves out user names, host names, local paths and keys.

Most of these are known by their shape, so that a round from another machine is cleaned too.
"""

import getpass
import os
import re
import socket
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import cache, lru_cache
from urllib.parse import urlsplit

from pydantic import JsonValue

from whybench.records.round import ArmSpec, Round
from whybench.units import harmless

SECRET_VARIABLES = ("WHYBENCH_API_KEY", "WHYBENCH_NOTIFY", "HF_TOKEN")
SHORTEST_SECRET = 8
SECRET_NAME = r"(?:(?:api|access|secret|auth|hf|session)[_-]?(?:key|token)|secret|passw(?:or)?d)"
SECRET_FIELD = re.compile(rf"(?:{SECRET_NAME}|^token|^key|^authorization)$", re.I)
PUBLIC_SITES = ("huggingface.co", "github.com", "arxiv.org")
# The same on every machine, or a route of an HTTP API.
PUBLIC_PATHS = ("/usr/bin/", "/bin/", "/dev/", "/etc/", "/proc/", "/sys/", "/v1/", "/api/")
# These name nobody, and are ordinary words.
COMMON_NAMES = frozenset(
    ["root", "user", "admin", "runner", "ubuntu", "test", "localhost", "mac", "server", "host"]
)

_WORD = r"""[^\s/\\'"`<>|,;:()\[\]{}]"""
# A folder's name may hold spaces. The bounds keep every search linear in the length of the text.
_FOLDER = rf"{_WORD}{{1,255}}+(?: {_WORD}{{1,255}}+){{0,3}}"
PATH = re.compile(
    rf"(?<![\w/.<>)\]}}*$%…\\-])(?:(?:~[\w.-]{{0,32}}|\.\.?)/|/(?=[^\W\d]{_WORD}{{1,255}}+/)"
    rf"|[A-Z]:[\\/]{{1,2}})(?:{_FOLDER}[\\/]{{1,2}}){{0,64}}+(?P<last>{_WORD}{{0,255}})"
)
HOME = re.compile(rf"[\\/](?:home|Users)[\\/]{{1,2}}({_WORD}{{1,64}})")
URL = re.compile(r"""\b[a-z][a-z0-9+]{1,15}://[^\s'"`<>]*[^\s'"`<>.,;:)\]]""", re.I)
KEY = re.compile(
    r"\b(?:(?:sk|xox[a-z])-|(?:hf|gh[pousr]|github_pat|gsk)_|AKIA|AIza|eyJ)[\w.-]{15,}\w"
)
NAMED_KEY = re.compile(
    rf"""({SECRET_NAME}["']?\s?[=:]\s?["']?|--[\w-]{{0,16}}(?:key|token) |\bBearer )"""
    r"""[^\s"',;}]{6,}""",
    re.I,
)
ACCOUNT = re.compile(
    r"(?<![\w.+-])[\w.+-]{1,64}@[A-Za-z][\w-]{0,62}(?:(?:\.[\w-]{1,63}){1,8}|(?=:))"
)
HOST = re.compile(
    r"(?<![\w.-])(?:(?:[\w-]{1,63}\.){1,8}(?:local|lan|internal|localdomain|home\.arpa|ts\.net)"
    r"(?![\w(])|(?:10\.\d{1,3}|192\.168|172\.(?:1[6-9]|2\d|3[01])|100\.\d{2,3})(?:\.\d{1,3}){2}\b"
    r"|(?!127\.)\d{1,3}(?:\.\d{1,3}){3}(?=:\d))"
)
WAY_TO_RUN = re.compile(r"\b((?:launch|url|engine_args)=).*?(?=,[\w.]+=|$)")  # in an arm's name


def scrub(text: str) -> str:
    """Remove what is private from a text. A path keeps its last name, which says what it was."""
    for variable in SECRET_VARIABLES:
        for secret in os.environ.get(variable, "").split():
            if len(secret) >= SHORTEST_SECRET:
                text = text.replace(secret, "[key]")
    users = {name.rstrip(".") for name in HOME.findall(text)[:16]}
    if "://" in text:
        text = URL.sub(_url, text)
    text = NAMED_KEY.sub(r"\1[key]", KEY.sub("[key]", text))
    if "/" in text or "\\" in text:
        text = PATH.sub(_path, text)
    if "@" in text:
        text = ACCOUNT.sub("[user]@[host]", text)
    text = HOST.sub("[host]", text)
    for name, mask in (_own_names() | dict.fromkeys(users, "[user]")).items():
        if len(name) > 2 and name.lower() not in COMMON_NAMES and name in text:
            text = re.sub(rf"(?<!\w){re.escape(name)}(?!\w)", mask, text)
    return text


def scrub_all(content: JsonValue) -> JsonValue:
    """Scrub every text in it, and hide whatever stands under a name such as `api_key`."""
    if isinstance(content, dict):
        return {
            scrub(name): "[key]" if SECRET_FIELD.search(name) else scrub_all(value)
            for name, value in content.items()
        }
    if isinstance(content, list):
        return [scrub_all(value) for value in content]
    return scrub(content) if isinstance(content, str) else content


def scrubber_for(record: Round) -> Callable[[str], str]:
    """Return a `scrub` that also knows this round's launch commands and servers."""
    urls = sorted((spec.url for spec in _specs(record) if spec.url), key=len, reverse=True)
    hosts = set(map(_host_of, urls)) - {"", "127.0.0.1", *COMMON_NAMES}

    def scrub_round(text: str) -> str:
        text = _without_commands(text, record)
        for url in urls:
            text = text.replace(url, "[url]")
        for host in hosts:  # only as an address, since in a reply its name may be an ordinary word
            text = re.sub(rf"(?<![\w/@]){re.escape(host)}(?=:\d|['\"])", "[host]", text)
        return scrub(text)

    return scrub_round


def anonymous(text: str, *records: Round) -> str:
    """Hide launch commands and bare host names, which `scrub` cannot tell by their shape."""
    text = _without_commands(text, *records)
    for host in filter(None, (_host_of(spec.url or "") for spec in _specs(*records))):
        text = re.sub(rf"(?<![\w./-]){re.escape(host)}(?![\w-])", "[host]", text)
    return text


def shared_arm_names(record: Round) -> dict[str, str]:
    """Scrub the arms' names. Those that differed only in what is left out are numbered."""
    scrub_round = scrubber_for(record)
    names = {arm.name: scrub_round(WAY_TO_RUN.sub(r"\1…", arm.name)) for arm in record.arms}
    uses = Counter(names.values())
    return {
        own: f"{shared} #{number}" if uses[shared] > 1 else shared
        for number, (own, shared) in enumerate(names.items(), start=1)
    }


def _specs(*records: Round) -> list[ArmSpec]:
    return [arm.requested for record in records for arm in (*record.arms, record.judge) if arm]


def _without_commands(text: str, *records: Round) -> str:
    """Hide launch commands, the longest first, since one may begin with all of another."""
    for launch in sorted((s.launch for s in _specs(*records) if s.launch), key=len, reverse=True):
        pattern = re.escape(launch).replace(r"\{port\}", r"(?:\{port\}|\d+)")
        text = re.sub(pattern, "[command]", text)
    return text


def _host_of(url: str) -> str:
    with suppress(ValueError):
        return urlsplit(url if "://" in url else f"//{url}").hostname or ""
    return ""


def _url(found: re.Match[str]) -> str:
    with suppress(ValueError):
        url = urlsplit(found[0])
        if url.netloc in PUBLIC_SITES and not url.query:
            return found[0]
    return "[url]"


def _path(found: re.Match[str]) -> str:
    if found[0].startswith(PUBLIC_PATHS):
        return found[0]
    return "…/" + found["last"]


@cache
def _own_names() -> dict[str, str]:
    host = socket.gethostname()
    names = dict.fromkeys((host, host.partition(".")[0]), "[host]")
    with suppress(KeyError, OSError):  # a container's user may have no name
        names[getpass.getuser()] = "[user]"
    return names


@lru_cache(8192)
def scrubbed(text: str) -> str:
    """Scrub a text for a page, which prints the same ones many times."""
    return harmless(scrub(text))
