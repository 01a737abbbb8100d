"""One output of a code cell, whether the grader saw it or the student saved it."""

from dataclasses import dataclass
from typing import Any, Literal

Kind = Literal["stdout", "stderr", "display_data", "execute_result", "error"]


@dataclass
class Output:
    kind: Kind
    data: dict[str, str]  # by MIME type; a stream has "text", and an error "ename" and "evalue"
    by_student: bool = False  # the student's code made it, whichever cell called that code

    @property
    def size(self) -> int:
        return sum(map(len, self.data.values()))

    def as_node(self) -> dict[str, Any]:
        """As a notebook file holds it."""
        if self.kind in ("stdout", "stderr"):
            return {"output_type": "stream", "name": self.kind, "text": self.data.get("text", "")}
        if self.kind == "error":
            name, value = self.data["ename"], self.data["evalue"]
            lines = [*self.data.get("frames", "").splitlines(), f"{name}: {value}".rstrip(": ")]
            return {"output_type": "error", "ename": name, "evalue": value, "traceback": lines}
        count = {"execution_count": None} if self.kind == "execute_result" else {}
        return {"output_type": self.kind, "data": self.data, "metadata": {}, **count}
