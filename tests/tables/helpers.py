def ties_of(network):
    """Each tie as its two ids and its snapshot's start."""
    ids, times, ties = network.ids.to_pylist(), network.timeline.times.to_pylist(), network.ties()
    return {(ids[i], ids[j], times[t]) for i, j, t in zip(*ties[:3], strict=True)}
