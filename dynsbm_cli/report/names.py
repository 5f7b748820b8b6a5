"""Groups' names as they stand in sentences and charts."""

import pyarrow as pa

type Label = int | str


class GroupNames:
    """The name of each label, from a `groups` table. Without one, a number is "group 3"."""

    def __init__(self, groups: pa.Table | None = None) -> None:
        columns = (groups[column].to_pylist() for column in ("label", "name")) if groups else ()
        self._names: dict[Label, str] = dict(zip(*columns, strict=True))

    def plain(self, label: Label) -> str:
        """For a heading, a table or a chart."""
        return self._names.get(label, label if isinstance(label, str) else f"group {label}")

    def __getitem__(self, label: Label) -> str:
        """For a sentence: in quotes, if it would read as a list."""
        name = self.plain(label)
        return f'"{name}"' if "," in name or " and " in name else name

    def pair(self, first: Label, second: Label, directed: bool) -> str:
        """What follows the word "ties"."""
        if first == second:
            return f"within {self[first]}"
        if directed:
            return f"from {self[first]} to {self[second]}"
        return f"between {self[first]} and {self[second]}"
