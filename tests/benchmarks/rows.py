def row(what, ours, peer, target=""):
    """One line of a benchmark's table. A target is for the ratio, unless it says otherwise."""
    ratio = ours / peer if peer else None
    return {"what": what, "ours": ours, "peer": peer, "ours / peer": ratio, "target": target}
