"""The process of one trial: reads the call from standard input, and prints its result as the last line."""

import asyncio
import importlib
import inspect
import json
import sys

import uvloop

LOOPS = {"uvloop": uvloop.new_event_loop, "stock": asyncio.new_event_loop}


def main():
    request = json.load(sys.stdin)
    result = getattr(importlib.import_module(request["module"]), request["function"])(**request["params"])
    if inspect.iscoroutine(result):
        with asyncio.Runner(loop_factory=LOOPS[request["loop"]]) as runner:
            result = runner.run(result)
    print(f"\n{json.dumps(result)}")


if __name__ == "__main__":
    main()
