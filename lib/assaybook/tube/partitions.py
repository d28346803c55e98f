"""The sum over ordered partitions of a block: 3ᴸ pairs of sets, too many and too ragged for array code."""

import numba
import numpy as np

TRUSTED = 1e-250  # all the terms that float64 can lose, of under 1e-308 each, are nothing beside this


def grouped_sums(table: np.ndarray, most: int) -> np.ndarray:
    """log g(m) for m = 1..`most`: the sum of the weights of all ways to reveal a block in m non-empty groups.

    Probabilities are multiplied as they are. A block whose sums are too small for that is done again in logs.
    """
    table = np.ascontiguousarray(table, np.float64)
    sums = _sweep(np.exp(table), most, False)
    again = ~((sums > TRUSTED) & (sums < np.inf)).all(1)
    sums[~again] = np.log(sums[~again])
    sums[again] = _sweep(table[again], most, True)
    return sums


@numba.njit(cache=True, nogil=True)
def _sweep(table: np.ndarray, most: int, logs: bool) -> np.ndarray:
    """g(m) from a table of probabilities or, with `logs`, its logarithm from their logarithms."""
    blocks, full, size = table.shape
    zero, one = (-np.inf, 0.0) if logs else (0.0, 1.0)
    result, total = np.empty((blocks, most)), np.empty((full + 1, most + 1))  # by set and number of groups
    target, gain = np.empty(full + 1, np.uint64), np.empty(full + 1)
    for block in range(blocks):
        total[:] = zero
        total[0, 0] = one
        for shown in range(full):
            scores, here, used = table[block, shown], total[shown], 0
            rest = here[most - 1]  # the last group must finish the block
            for position in range(size):
                if shown >> position & 1:
                    used += 1
                else:
                    rest = rest + scores[position] if logs else rest * scores[position]
            total[full, most] = np.logaddexp(total[full, most], rest) if logs else total[full, most] + rest
            fewest, used = min(shown, 1), min(used + 1, most - 1)
            if fewest >= used:
                continue
            target[0], gain[0], count = shown, one, 1
            for position in range(size):
                if not shown >> position & 1:
                    for known in range(count):
                        target[count + known] = target[known] | np.uint64(1 << position)
                        gain[count + known] = (
                            gain[known] + scores[position] if logs else gain[known] * scores[position]
                        )
                    count *= 2
            for group in range(1, count):
                there, factor = total[target[group], 1:], gain[group]
                for groups in range(np.uint64(fewest), np.uint64(used)):
                    if logs:
                        there[groups] = np.logaddexp(there[groups], here[groups] + factor)
                    else:
                        there[groups] += here[groups] * factor
        result[block] = total[full, 1:]
    return result
