"""The tags that a video takes from its source, and from the file that it replaces."""

from tonewright.io.metadata.additions import Additions
from tonewright.io.video.tags import carried_tags


def test_a_new_copyright_wins_over_one_added_to_the_earlier_video():
    added = {"com.apple.quicktime.copyright": "Old", "title": "Mine"}
    tags = carried_tags({}, "", "New", Additions(added, frozenset(added), frozenset()))
    assert [text for name, text in tags.items() if "copyright" in name] == ["New"]
    assert tags["title"] == "Mine"
