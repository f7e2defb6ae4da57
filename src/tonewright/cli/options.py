"""Declare a command's arguments and options, and give it the settings as options."""

import functools
from collections.abc import Callable, Collection, Iterator
from dataclasses import fields
from inspect import Parameter, Signature, signature
from typing import Any

import typer

from tonewright.cli.console import checking_usage
from tonewright.errors import InputError
from tonewright.jobs.settings import GROUPS, Settings
from tonewright.options import options_of, parse_number

Command = Callable[..., None]
_DECIMAL: dict[str, Any] = {"parser": parse_number, "metavar": "NUMBER"}


def argument(help: str, default: Any = ..., **details: Any) -> Any:
    """Typer leaves a path unchecked, since the command names a file's fault in one line."""
    return typer.Argument(default, help=help, readable=False, **details)


def option(default: Any, help: str, *flags: str, panel: str | None = None, **details: Any) -> Any:
    """A `default` of `...` makes it required. `panel` is its heading in the help."""
    details |= {"rich_help_panel": panel, "readable": False}
    return typer.Option(default, *flags, help=help, **details)


output_option = functools.partial(option, panel="Output")
DEVICE = option("auto", "For the networks: auto, cpu or cuda.", callback=lambda name: name.lower())
NO_EDITS = option(False, "Ignore the edits saved by the studio.", "--no-edits")
NIQE_MODEL = option(None, "A pristine NIQE model, .npz or .mat. Default: the shipped one.")
BTMQI_MODEL = option(None, "The BTMQI authors' model.mat. Adds that score.")


def with_settings(names: Collection[str]) -> Callable[[Command], Command]:
    """Give a command an option for each of these settings, which it gets as `settings`.

    A command with a parameter `given` also gets the names of those that the command line set.
    """
    declared = [each for each in _declared_options() if each.name in names]
    declared += signature(_gain_map).parameters.values() if "gain_map" in names else ()

    def decorate(command: Command) -> Command:
        own = signature(command).parameters

        @functools.wraps(command)
        def run(context: typer.Context, **arguments: Any) -> None:
            values = {each.name: arguments.pop(each.name) for each in declared}
            with checking_usage():
                if "headroom" in values:
                    values["gain_map"] = _gain_map(values["gain_map"], values.pop("headroom"))
                arguments["settings"] = Settings.of(**values)
            if "given" in own:
                sources = {name: context.get_parameter_source(name) for name in values}
                given = {name for name, each in sources.items() if each and each.name != "DEFAULT"}
                arguments["given"] = given | {"operator"} if "view" in given else given
            command(**arguments)

        shown = [each for each in own.values() if each.name not in ("settings", "given")]
        shown += [*declared, Parameter("context", Parameter.KEYWORD_ONLY, annotation=typer.Context)]
        run.__signature__ = Signature([each.replace(kind=each.KEYWORD_ONLY) for each in shown])  # type: ignore[attr-defined]
        run.__annotations__ = {each.name: each.annotation for each in shown}
        return run

    return decorate


def _declared_options() -> Iterator[Parameter]:
    for group in (Settings, *GROUPS.values()):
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
            details = _DECIMAL if kind in (float, float | None) else {}
            details = details | ({"metavar": declared.metavar} if declared.metavar else {})
            shown = option(default, text, *flags, panel=declared.panel, **details)
            yield Parameter(name, Parameter.KEYWORD_ONLY, default=shown, annotation=kind)


def _gain_map(
    gain_map: bool = output_option(
        False, "Write an Ultra HDR JPEG, with highlights for HDR screens.", "--gain-map"
    ),
    headroom: float | None = output_option(
        None,
        "The gain map's stops above white, 0.1 to 6. Default: the source's own, or 2.",
        **_DECIMAL,
    ),
) -> float | str | None:
    """The one setting that these two options spell."""
    if headroom is not None and not gain_map:
        raise InputError("--headroom needs --gain-map")
    return "auto" if gain_map and headroom is None else headroom
