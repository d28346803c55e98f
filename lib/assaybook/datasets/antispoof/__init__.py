"""The anti-spoofing chapter's data: its corpora and their sets, the stand-ins, and the paper's results."""

lazy from assaybook.datasets.antispoof.recipes import asterisk_corpus, librispeech_corpus
lazy from assaybook.datasets.antispoof.scores import REPORTED, in_domain, scores_by_set
lazy from assaybook.datasets.antispoof.sets import balanced, open_sets
lazy from assaybook.datasets.antispoof.tables import by_seed, by_set
lazy from assaybook.datasets.antispoof.toy import toy_corpus

__all__ = [
    "REPORTED",
    "asterisk_corpus",
    "balanced",
    "by_seed",
    "by_set",
    "in_domain",
    "librispeech_corpus",
    "open_sets",
    "scores_by_set",
    "toy_corpus",
]
