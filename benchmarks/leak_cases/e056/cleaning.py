def fill_holes(values):
    out, last = list(values), None
    for i in reversed(range(len(out))):
        if out[i] is None:
            out[i] = last
        last = out[i]
    return out
