"""Options that read the same in several commands."""

import functools
import inspect
from collections.abc import Callable, Iterator
from dataclasses import fields
from typing import Annotated, Any

import typer

from tonewright.cli.console import checking_usage
from tonewright.errors import InputError
from tonewright.jobs.settings import GROUPS, Settings
from tonewright.options import options_of, parse_number

DECIMAL: dict[str, Any] = {"parser": parse_number, "metavar": "NUMBER"}
"""For `typer.Option`: a float that may be typed with a decimal comma."""
_MADE = ("settings", "given")
Quality = Annotated[int, typer.Option(help="JPEG, WebP and AVIF quality.", min=1, max=100)]
NoEdits = Annotated[bool, typer.Option("--no-edits", help="Ignore the edits saved by the studio.")]
StripMetadata = Annotated[
    bool, typer.Option("--strip-metadata", help="Leave out EXIF and XMP, GPS included.")
]


def with_settings(command: Callable[..., None], *, merging: bool = False) -> Callable[..., None]:
    """Give a command every declared setting as an option; those for brackets only if `merging`.

    It takes `settings`, and `given`: the names of those that the command line set.
    """
    groups = [Settings, *(group for name, group in GROUPS.items() if merging or name != "merging")]
    declared = [each for group in groups for each in _parameters(group)]
    declared += _parameters_of_gain_map()
    own = inspect.signature(command).parameters

    @functools.wraps(command)
    def run(context: typer.Context, **arguments: Any) -> None:
        values = {each.name: arguments.pop(each.name) for each in declared}
        sources = {name: context.get_parameter_source(name) for name in values}
        given = {name for name, source in sources.items() if source and source.name != "DEFAULT"}
        with checking_usage():
            values["gain_map"] = _headroom(values["gain_map"], values.pop("headroom"))
            arguments["settings"] = Settings.of(**values)
        if "given" in own:
            given |= {"operator"} if "view" in given else set()
            arguments["given"] = frozenset(given - {"headroom"})
        command(**arguments)

    parameters = [
        _keyword("context", typer.Context, inspect.Parameter.empty),
        *(each.replace(kind=each.KEYWORD_ONLY) for each in own.values() if each.name not in _MADE),
        *declared,
    ]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    return run


def _parameters(group: type) -> Iterator[inspect.Parameter]:
    types = {each.name: each.type for each in fields(group)}
    for name, declared in options_of(group).items():
        default, text = getattr(group, name), declared.help
        if declared.limits:
            text += " From {:g} to {:g}.".format(*declared.limits)
        if declared.choices:
            text += f" One of {', '.join(declared.choices)}."
        # A switch that is off by default needs no --no- form.
        flags = [f"--{name.replace('_', '-')}"] if default is False else []
        kind = str | None if declared.parse or declared.words else types[name]
        details = DECIMAL if kind in (float, float | None) else {}
        details = details | ({"metavar": declared.metavar} if declared.metavar else {})
        shown = typer.Option(*flags, help=text, rich_help_panel=declared.panel, **details)
        yield _keyword(name, Annotated[kind, shown], default)


def _parameters_of_gain_map() -> list[inspect.Parameter]:
    wanted = typer.Option(
        "--gain-map",
        help="Write an Ultra HDR JPEG, with highlights for HDR screens.",
        rich_help_panel="Output",
    )
    stops = typer.Option(
        help="The gain map's stops above white, 0.1 to 6. Default: the source's own, or 2.",
        rich_help_panel="Output",
        **DECIMAL,
    )
    return [
        _keyword("gain_map", Annotated[bool, wanted], False),
        _keyword("headroom", Annotated[float | None, stops], None),
    ]


def _headroom(gain_map: bool, headroom: float | None) -> float | str | None:
    if headroom is not None and not gain_map:
        raise InputError("--headroom needs --gain-map")
    return "auto" if gain_map and headroom is None else headroom


def _keyword(name: str, annotation: Any, default: Any) -> inspect.Parameter:
    kind = inspect.Parameter.KEYWORD_ONLY
    return inspect.Parameter(name, kind, default=default, annotation=annotation)
