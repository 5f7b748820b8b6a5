"""From a function's body to a function of the library, and so to a command.

    @command
    def init(job: Job, edges: Edges, *, K: BlockCount = None, **_: Unpack[EdgeKeywords]) -> Run:
        '''One line for the list of commands.

        Example: dynsbm init edges.csv --K 4
        '''
        network = job.read(edges)
        ...
        return job.finish({"labels": table}, info={"K": K}, summary=["4 blocks."])

Parameters before `*` are the command's arguments. The shared keywords arrive in `job`.
"""

import inspect
from collections.abc import Callable, Iterator
from functools import wraps
from typing import Any, Concatenate, get_args

from dynsbm_cli.api.job import Job
from dynsbm_cli.api.keywords import Keyword
from dynsbm_cli.api.options import DEFAULTS


def command[**Given, Result](
    body: Callable[Concatenate[Job, Given], Result],
) -> Callable[Given, Result]:
    """Check what is given, and run `body` in a job of its own."""
    _, *declared = inspect.signature(body).parameters.values()
    own = [parameter.name for parameter in declared if parameter.kind is not parameter.VAR_KEYWORD]
    signature = inspect.signature(body).replace(parameters=list(_spelled_out(declared)))
    keywords = list(map(Keyword.of, signature.parameters.values()))

    @wraps(body)
    def function(*arguments: Any, **options: Any) -> Result:
        bound = signature.bind(*arguments, **options)
        bound.apply_defaults()
        given = {key.name: key.checked(bound.arguments[key.name]) for key in keywords}
        shared = {name: value for name, value in given.items() if name not in own}
        job = Job(body.__name__.replace("_", "-"), given, shared)
        with job.under_way():
            return body(job, **{name: given[name] for name in own})  # type: ignore[call-arg]

    function.__signature__ = signature  # type: ignore[attr-defined]
    return function


def _spelled_out(parameters: list[inspect.Parameter]) -> Iterator[inspect.Parameter]:
    """With a keyword for each member of `**_: Unpack[...]`."""
    for parameter in parameters:
        if parameter.kind is not parameter.VAR_KEYWORD:
            yield parameter
            continue
        (shared,) = get_args(parameter.annotation)
        for name, annotation in shared.__annotations__.items():
            yield inspect.Parameter(
                name, parameter.KEYWORD_ONLY, default=DEFAULTS.get(name), annotation=annotation
            )
