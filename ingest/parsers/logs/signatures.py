"""Masks what differs between two occurrences of one fault."""

import re
from functools import lru_cache

from ingest.parsers.logs.excerpts import UNPRINTABLE
from ingest.parsers.logs.tracebacks import has_no_message
from ingest.records.results import split_parameters

NO_MESSAGE = "The test failed without a message"
MAX_SIGNATURE_LENGTH = 300
MAX_LOCATION_LENGTH = 120
MIN_HOST_LENGTH = 4
COMMON_HOSTS = ("localhost", "runner", "ubuntu", "build", "test", "worker", "node", "server")
MAX_INPUT_LENGTH = 1200
"""Input is cut here first, which bounds the time of every pattern below."""

ESCAPE = re.compile(r"\x1b\[[0-?]{0,64}+[@-~]")
LINE_PREFIX = re.compile(
    r"""(?:\s++
        | \#\#\[error\]
        | \[rank\d++\]:
        | E(?=\s\s)
        | \[?\d{4}-\d\d-\d\d[T\ ][\d:.,]++Z?\]?
        | \[\d\d:\d\d:[\d.]++\]
        | \[?[EWF]\d{3,4}\ [\d:.]++\ (?:\d++\ )?[\w./]++:\d++\]  # glog
        | [\w.-]++:\d++:\d++\ \[\d++\]                            # RCCL's host, process, thread and GPU
    )*+""",
    re.VERBOSE,
)
# The first alternative that fits wins, and the name of its group is the mask.
NOISE = re.compile(
    r"""(?<![\w<])(?:
      (?P<keep>
          gfx[0-9a-f]{3,4}\b
        | (?i:code\ 0xc0000[0-9a-f]{3}\b)                            # Windows's status
        | (?i:signal|errno|exit\ ?code|exit\ status|error\ code|status\ code|status|http(?:\ error)?|error)
          [:=]?\ ?-?\d{1,3}(?![\w.]\w|\w)
        | [45]\d\d(?=\ [A-Z][a-z])
        | (?i:utf|sha|x86)-\d++)
    | (?P<url>[a-z][a-z+]{1,10}+://[^\s'"`<>)\]]*+)
    | (?P<time>
          \d{4}-\d\d-\d\d(?:[T\ ]\d\d:\d\d(?:[:.,]\d++)*+(?:Z|[+-]\d\d:?\d\d)?)?
        | (?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),?\ (?:\d\d?\ )?[A-Z][a-z][a-z]\ [\d\ :]*\d
        | \d\d?:\d\d:\d\d(?:[.,]\d++)?
        | (?:\d++(?:\.\d++)?\ ?(?:[hms]|[mnuµ]s|min(?:utes?)?|sec(?:onds?)?|milliseconds|hours?)(?![a-zA-Z]))++)
    | (?P<id>
          (?:GPU-)?[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}
        | GPU-[0-9a-f]{16}
        | tmp[a-z0-9_]{6,10}\b
        | (?=[a-f]*+\d)(?=\d*+[a-f])[0-9a-f]{7,}+\b
        | (?=[a-z]*+\d)[a-z0-9]{24,}+\b)
    | (?P<addr>0x[0-9a-fA-F]++|\(nil\))
    | (?P<size>\d++(?:\.\d++)?\ ?(?:[KMGT]i?B|bytes)\b)
    | (?P<path>(?<![.+@~-])(?:[A-Za-z]:|~)?[\w.+@-]*+(?:[/\\]{1,2}+[\w.+@~-]++)++/?)
    | node-(?P<node>\d++)
    | (?<![.-])(?P<host>
          \d{1,3}+(?:\.\d{1,3}+){3}(?::\d++)?
        | [\w.-]{1,80}-runner-[a-z0-9]{5}\b
        | (?:[a-z0-9-]++\.){1,8}(?:com|org|net|io|dev|local|internal|lan|example)\b(?![.(]\w)(?::\d++)?
        | (?:(?<=[Hh]ost\ )|(?<=[Hh]ost[=:])|(?<=host=')|(?<=[Hh]ost:\ )|(?<=ostname\ )|(?<=[Nn]ode\ )|(?<=achine\ ))
          (?:[a-zA-Z]++[\d.-]|(?<=[=']))[\w.-]*\w
        | (?<=runner:\ )\S++(?=\ lost)
        | [a-z][a-z0-9]*+(?:-[a-z0-9]++)*+(?=:\d{4,5}\b)
        | [\w.-]{1,80}+(?<!\.py)(?<!\.cc)(?<!\.cpp)
          (?=:\d++:\d++\ \[\d|:\d++\]\ |\ pid\ \d++:)                # RCCL, Open MPI, rccl-tests
        | (?:(?<=\ on\ node\ )|(?<=\ on\ host\ )|(?<=[Hh]ost:\ )|(?<=[Hh]ostname:\ ))[a-zA-Z][\w.-]*\w
        | i-[0-9a-f]{8,17}\b
        | (?:[a-z][a-z0-9]*+-){2,8}(?!gfx|b?fp?16|fp|u?int)[a-z]{0,4}+\d++(?![\w-]|\.\w))
    | (?P<n>(?:-(?<![\w>]-))?(?:\d++(?:[.,]\d++)*+(?:[eE][+-]?\d++)?|(?<=[:\ ])(?:nan|inf)\b))
    )""",
    re.VERBOSE,
)
NUMBERED_NAME = re.compile(r"(?<![a-zA-Z])(pid|rank|gpu|gw|thread|worker|buf|arg|primals_)\d++", re.IGNORECASE)
# The name is marked by NULs, which saves compiling a pattern for each test.
QUALIFIED_NAME = re.compile(r"(?<![\w./:-])(?:[\w/-]++(?:\.|::))*+\0[^\0]++\0(?!\w|\.py)")
WORKER_CRASH = re.compile(r"(crashed while running) .*")
RULER = re.compile(r"([-+=~*!_])\1{3,}+")
NUMBER_LIST = re.compile(r"<n>(?:, ?<n>)++,?|<n>,(?=\))")
FILE_NAME = re.compile(r"[\w+-]++(?:\.[\w+-]++)*?\.[A-Za-z][\w+]{0,7}")
RANDOM_NAME = re.compile(r"tmp\w{6}|(?=[a-f]*+\d)[0-9a-f]{8}|(?=[a-z]*+\d)[a-z0-9]{20}")


def signature(text: str) -> str:
    """Return the text on one line, with times, addresses, ids, folders, hosts and measurements masked."""
    return _signature(text[:MAX_INPUT_LENGTH])


def error_signature(error: str, test: str | None, location: str = "") -> str:
    """Return the signature of a test's error, without the test's name unless there is nothing else to go by.

    `location` is added unmasked, since its line number is what tells two bare assertions apart.
    """
    if not error:
        return _printable(f"{NO_MESSAGE}: {test}")[:MAX_SIGNATURE_LENGTH]
    if test and not location and has_no_message(error):
        location = test
    masked = signature(_without_test_name(error[:MAX_INPUT_LENGTH], test) if test else error)
    return f"{masked} at {_printable(location)[:MAX_LOCATION_LENGTH]}"[:MAX_SIGNATURE_LENGTH] if location else masked


def without_host(masked: str, host: str) -> str:
    """Mask a host's name in a signature. Only the job knows that a plain word is one."""
    name = host.partition(".")[0]
    if len(name) < MIN_HOST_LENGTH or name not in masked or name in COMMON_HOSTS:
        return masked
    return re.sub(rf"(?<![\w<-]){re.escape(name)}(?![\w-])", "<host>", masked)[:MAX_SIGNATURE_LENGTH]


def _without_test_name(error: str, test: str) -> str:
    """Mask the name with whatever qualifies it. One that could be an ordinary word needs its class beside it."""
    path, parameters = split_parameters(test)
    owner, _, name = path.rpartition("::")
    if not name or name not in error:
        return error
    is_distinct = len(name) > len("tests") and (name.lower().startswith("test") or (not owner and "_" in name))
    if not is_distinct and not owner:
        return error
    class_name = owner.rpartition("::")[2].rpartition(".")[2]
    spellings = [name] if is_distinct else [f"{class_name}.{name}", f"{class_name}::{name}"]
    for spelling in spellings:
        error = error.replace(spelling + parameters, spelling).replace(spelling, f"\0{spelling}\0")
    return QUALIFIED_NAME.sub("<test>", error).replace("\0", "")


def _printable(text: str) -> str:
    return " ".join(UNPRINTABLE.sub("", text).split())


@lru_cache(maxsize=1024)
def _signature(text: str) -> str:
    text = UNPRINTABLE.sub("", ESCAPE.sub("", text))
    prefix = LINE_PREFIX.match(text)
    text = " ".join(text[prefix.end() if prefix else 0 :].split())
    if "crashed while running" in text:
        text = WORKER_CRASH.sub(r"\1 <test>", text)
    text = RULER.sub(r"\1\1\1", text)  # its length follows the terminal's width
    text = NUMBERED_NAME.sub(r"\1<n>", NOISE.sub(_mask, text))
    return NUMBER_LIST.sub("<n>", text)[:MAX_SIGNATURE_LENGTH].rstrip()


def _mask(noise: re.Match[str]) -> str:
    match noise.lastgroup:
        case "keep":
            return noise[0]
        case "node":
            return "node-<n>"
        case "path":
            return _mask_path(noise[0])
    return f"<{noise.lastgroup}>"


def _mask_path(path: str) -> str:
    """Mask a path's folders. The file's name stays, since it tells one missing library from another."""
    body = path.rstrip(".")
    parts = body.replace("\\", "/").split("/")
    name = parts[-1]
    ending = path[len(body) :]
    if len(parts) == 2 and parts[0].isalpha() and name.isalpha():
        return path  # and/or, I/O, ROCm/RCCL
    if all(map(str.isdigit, parts)):
        return "/".join(["<n>"] * len(parts)) + ending
    if FILE_NAME.match(name) and not RANDOM_NAME.search(name):
        return f"<path>/{re.sub(r'(?<![A-Za-z0-9])[0-9]+', '<n>', name)}{ending}"
    return "/dev/kfd" + ending if body == "/dev/kfd" else "<path>" + ending
