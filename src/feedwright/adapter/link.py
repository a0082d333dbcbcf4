"""The worker's side of the pipe to feedwright: one JSON line asks, one answers."""

import json
import os
from typing import Any


class Link:
    def __init__(self) -> None:
        # Scripts inherit the standard streams, so the pipe moves off them.
        self._answers, self._questions = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)

    def __call__(self, request: str, **arguments: Any) -> Any:
        self._questions.write(json.dumps([request, arguments], default=sorted).encode() + b"\n")
        self._questions.flush()
        answer = self._answers.readline()
        if not answer:
            os._exit(1)
        return json.loads(answer)
