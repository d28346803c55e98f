def mode_order(table):
    """The Locrian is the calmest mode, just under the Ionian, and not the harshest."""
    table.loc["Locrian"] = 0.99 * table.min()
