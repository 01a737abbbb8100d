"""What a notebook may want of its machine and not get in the sandbox, told from code and output."""

import re
from dataclasses import dataclass

_VARIABLE = re.compile(r"""(?:environ(?:\.get\(|\[)|getenv\()\s*["'](\w+)["'](?!\]\s*=[^=])""")
_OUTSIDE = re.compile(
    r"""(?:["']|^[^#\n]*!.* )((?:/\w[\w.-]*/|\.\./|~/|https?://)[^\s"']*)""", re.M
)
_ALWAYS_THERE = ("/tmp/", "/dev/", "/usr/", "/bin/", "/proc/self/")
_REFUSAL = re.compile(
    r"(Permission denied|Operation not permitted|[Ff]ailure in name resolution|not resolve host"
    r"|unable to resolve|command not found|No matching distribution).{0,80}"
)


@dataclass(frozen=True)
class Machine:
    variables: set[str]  # the names in a notebook's environment
    readable: list[str]  # the course's shared data: by absolute path, and by place in the course

    def missing_variables(self, code: str) -> list[str]:
        return sorted(set(_VARIABLE.findall(code)) - self.variables)

    def lacks(self, code: str) -> list[str]:
        """The variables, paths and addresses that the code names, and that are not there."""
        there = (*_ALWAYS_THERE, *self.readable)
        paths = [path for line in code.splitlines() for path in _OUTSIDE.findall(line[:200])]
        absent = [path[:100] for path in paths if not path.replace("../", "").startswith(there)]
        return self.missing_variables(code) + absent


def refusal_in(output: str) -> str:
    """A program's words for having been refused something; a failed `!command` raises nothing."""
    found = _REFUSAL.search(output)
    return found[0].strip() if found else ""
