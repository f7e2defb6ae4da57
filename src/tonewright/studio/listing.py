"""What the page is told: the settings that it builds its controls from, and the open files."""

from collections import Counter
from pathlib import Path

from tonewright.errors import FileError
from tonewright.image.development import KELVIN_RANGE
from tonewright.io.colorspace.names import CAMERA_LOGS, NAMES
from tonewright.io.read.reader import INPUT_SUFFIXES
from tonewright.io.write.writer import DEPTHS, HEADROOM_RANGE
from tonewright.jobs.settings import GROUPS, Settings
from tonewright.jobs.sidecar import EDITED_TYPES, OPTIONS, SETTING_TYPES, Edit
from tonewright.jobs.sidecar_folder import Doubt
from tonewright.operators.registry import OPERATORS, VIEWS
from tonewright.options import options_of
from tonewright.studio.edit_store import EditStore
from tonewright.studio.library import CONFIG_SUFFIXES, Entry, Library, readable, version
from tonewright.studio.messages import DEFAULT_FORMAT, READING, SUBFOLDER
from tonewright.tone.look import is_look

_KINDS = {float: "number", int: "integer", bool: "switch", str: "text", Path: "file"}
_TITLES = {
    "colorspace": "Colour space",
    "ocio": "OCIO config",
    "max_bytes": "File size",
    "deghost_strength": "Deghosting",
    "reference_frame": "Reference",
    "srgb": "sRGB",
    "p3": "Display P3",
}


def choices(upload_limit: int) -> dict[str, object]:
    """Every setting of `map`, with its declaration and default."""
    defaults = Settings().flat()
    groups = {name: group for group, holder in GROUPS.items() for name in options_of(holder)}
    return {
        "operators": {
            name: {"title": each.title, "options": each.options, "slow": each.slow}
            for name, each in OPERATORS.items()
        },
        "views": VIEWS,
        "options": {name: _declared(name, groups.get(name), defaults[name]) for name in OPTIONS},
        "defaults": {name: defaults[name] for name in EDITED_TYPES},
        "output": {name: defaults[name] for name in defaults if name not in EDITED_TYPES}
        | {"format": DEFAULT_FORMAT},
        "depths": {suffix[1:]: depths for suffix, depths in DEPTHS.items()},
        "headroom": HEADROOM_RANGE,
        "colorspaces": [*NAMES, *CAMERA_LOGS],
        "kelvins": KELVIN_RANGE,
        "subfolder": SUBFOLDER,
        "suffixes": sorted(INPUT_SUFFIXES),
        "uploadLimit": upload_limit,
    }


def _title(name: str) -> str:
    return _TITLES.get(name, name.replace("_", " ").capitalize())


def _declared(name: str, group: str | None, default: object) -> dict[str, object]:
    option = OPTIONS[name]
    return {
        "title": _title(name),
        "help": option.help,
        "kind": "text" if option.parse else _KINDS[SETTING_TYPES[name]],
        "limits": option.limits,
        "choices": option.choices and [(each, _title(each)) for each in option.choices],
        "default": default,
        "group": group,
        "reading": name in READING,
    }


def listing(library: Library, store: EditStore, folder: Path | None) -> dict[str, object]:
    """The folder's pictures and the dropped ones, each with its edit."""
    # Taken first, so that a change during the listing is seen by the next one.
    stamp = store.stamp(folder)
    pictures, doubts, rewritten = [], [], []
    with store.lock:
        store.saved.refresh()
        scan = library.scan(folder)
        problems = store.saved.unreadable(folder) if folder and library.root else []
        for entry in store.shown(folder, scan):
            edit: Edit = {}
            try:
                edit = store.saved_edit(entry)
                if edit and not entry.uploaded and store.saved.is_rewritten(entry.files):
                    rewritten.append(entry.name)
            except FileError as error:
                problems.append(error)
            pictures.append(_picture(library, entry, edit, store.unsaved.get(entry.key)))
            if not entry.uploaded:
                store.saved.follow(entry.files)
                doubts += [_doubt(library, entry, each) for each in store.saved.doubts(entry.files)]
    lines = dict.fromkeys(map(library.plainly, problems))
    return {
        "stamp": stamp,
        "folder": folder and library.folder_key(folder),
        "folders": _folders(library, folder, scan.subfolders),
        "files": {entry.key: entry.name for entry in scan.versions},
        "linksLeftOut": scan.links_left_out,
        "problems": [f"{line}. It is left as it is." for line in lines],
        "pictures": pictures,
        "doubts": doubts,
        "rewritten": rewritten,
        "models": _models(library),
    }


def _picture(library: Library, entry: Entry, edit: Edit, unsaved: Edit | None) -> dict[str, object]:
    return {
        "key": entry.key,
        "name": entry.name,
        "version": version(*entry.files),
        "uploaded": entry.uploaded,
        "frames": [{"key": frame.key, "name": frame.name} for frame in entry.frames],
        "edit": _with_keys(library, edit | (unsaved or {})),
        "unsaved": unsaved is not None,
    }


def _doubt(library: Library, entry: Entry, doubt: Doubt) -> dict[str, object]:
    text = readable(f"{doubt.name}: {doubt.reason}.")
    return {"picture": entry.key, "text": text, "edit": _with_keys(library, doubt.sidecar.edit)}


def _with_keys(library: Library, edit: Edit) -> Edit:
    return {
        name: library.add_model(value).key if isinstance(value, Path) else value
        for name, value in edit.items()
    }


def _folders(library: Library, folder: Path | None, inside: list[Path]) -> list[dict[str, object]]:
    """The way down to the folder, and the folders in it."""
    if (root := library.root) is None or folder is None:
        return []
    above = [each for each in reversed(folder.parents) if each.is_relative_to(root)]
    return [
        {
            "key": library.folder_key(each),
            "name": readable(each.name or str(each)),
            "depth": len(each.relative_to(root).parts),
        }
        for each in [*above, folder, *inside]
    ]


def _models(library: Library) -> list[dict[str, object]]:
    seen: Counter[str] = Counter()
    models: list[dict[str, object]] = []
    for entry in library.models():
        seen[entry.name] += 1
        name = entry.name + (f" ({seen[entry.name]})" if seen[entry.name] > 1 else "")
        config = entry.file.suffix.lower() in CONFIG_SUFFIXES
        kind = "config" if config else "look" if is_look(entry.file) else "model"
        models.append(
            {"key": entry.key, "name": name, "version": version(entry.file), "kind": kind}
        )
    return models
