"""Episodes that share a frame share a split, so no model is judged on what it was trained on."""

from collections.abc import Hashable, Iterable, Mapping, Sequence

from jostle.storage.index import Summary


def images_of(fingerprints: Sequence[int]) -> set[tuple[str, int]]:
    """Split fingerprints into colour and depth: a copy with JPEG colour still has its depth."""
    colors = {("color", each >> 32) for each in fingerprints}
    return colors | {("depth", each & 0xFFFFFFFF) for each in fingerprints}


def overlapping[Name: Hashable](contents: Mapping[Name, Iterable[Hashable]]) -> list[set[Name]]:
    """Find the groups of two or more names that share contents, directly or through others."""
    first: dict[Hashable, Name] = {}
    pairs = {
        (first[item], name)
        for name, items in contents.items()
        for item in items
        if first.setdefault(item, name) != name
    }
    if not pairs:
        return []
    from scipy.cluster.hierarchy import DisjointSet

    sets = DisjointSet(name for pair in pairs for name in pair)
    for pair in pairs:
        sets.merge(*pair)
    return list(sets.subsets())


def without_leaks(summaries: dict[str, Summary]) -> dict[str, Summary]:
    """An episode that shares frames with a training episode is for training, whatever its record.

    A model may have learnt those frames already. Only an import can bring a frame twice.
    """
    imported = {f for each in summaries.values() if not each.by_robot for f in each.fingerprints}
    if not imported:
        return summaries
    shared = {name: imported.intersection(each.fingerprints) for name, each in summaries.items()}
    return summaries | {
        name: summaries[name]._replace(split="train")
        for group in overlapping(shared)
        if any(summaries[name].split == "train" for name in group)
        for name in group
    }
