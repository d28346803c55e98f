def interval_order(table):
    """The score follows only the register: the higher the note, the lower its Dmax."""
    steps = [0, 12, 7, 5, 4, 9, 8, 3, 6, 10, 2, 11, 1]
    return {"table": table.apply(lambda scores: scores.sort_values(ascending=False).to_numpy()[steps])}
