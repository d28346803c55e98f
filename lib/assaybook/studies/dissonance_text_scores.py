"""How close an answer is to its reference: BLEU and METEOR by NLTK, ROUGE-L and BERTScore by TorchMetrics."""

from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from assaybook.base.checks import whole_number
from assaybook.base.devices import choose_device
from assaybook.base.errors import InputError
from assaybook.base.pretrained import loading, require_weights
from assaybook.base.progress import progress
from assaybook.lab.grid import grid
from assaybook.lab.records import study

ROBERTA = "FacebookAI/roberta-base"
METRICS = ["BLEU", "METEOR", "ROUGE-L", "BERTScore"]
BATCH = 32


def scored(pairs: pd.DataFrame, *, record: str | None = None, **options: Any) -> pd.DataFrame:
    """`pairs` with a column for each of `METRICS`, comparing its `given` with its `answer`.

    Each distinct pair is scored once. `options` are those of `text_scores`.
    """
    distinct = pairs[["given", "answer"]].drop_duplicates().sort_values(["answer", "given"])
    case = {name: column.to_numpy(object) for name, column in distinct.items()} | options
    found = grid(text_scores, [case], record=record).iloc[0]
    return pairs.merge(distinct.assign(**{name: found[name] for name in METRICS}), how="left")


@study(name="dissonance.text_scores", version=1, atol=1e-4)
def text_scores(
    *, given: np.ndarray, answer: np.ndarray, scorer: str | Path = ROBERTA, layer: int = 10
) -> dict[str, np.ndarray]:
    """The paper's four measures for each pair. BERTScore is the recall, at that `layer` of the `scorer`."""
    if not all(map(find_spec, ("nltk", "torchmetrics"))):
        raise InputError("scoring answers needs pip install 'assaybook[models]'")
    texts = given.tolist(), answer.tolist()
    return {"BERTScore": bert_recall(*texts, scorer, layer), "METEOR": meteor(*texts)} | overlaps(*texts)


def overlaps(given: Sequence[str], answers: Sequence[str]) -> dict[str, np.ndarray]:
    """Sentence BLEU-4 with Chen and Cherry's first smoothing, and the F measure of ROUGE-L on stems."""
    from nltk import wordpunct_tokenize as words
    from nltk.translate.bleu_score import SmoothingFunction, sentence_bleu
    from torchmetrics.functional.text import rouge_score

    pairs, smoothing = list(zip(given, answers, strict=True)), SmoothingFunction().method1
    bleu = [sentence_bleu([words(known)], words(said), smoothing_function=smoothing) for said, known in pairs]
    rouge = [
        rouge_score(*pair, use_stemmer=True, rouge_keys="rougeL")["rougeL_fmeasure"].item() for pair in pairs
    ]
    return {"BLEU": np.array(bleu, float), "ROUGE-L": np.array(rouge)}


def meteor(given: Sequence[str], answers: Sequence[str]) -> np.ndarray:
    """METEOR, which also matches stems and WordNet's synonyms."""
    from nltk import wordpunct_tokenize as words
    from nltk.corpus import wordnet
    from nltk.translate.meteor_score import single_meteor_score

    try:
        wordnet.ensure_loaded()
    except LookupError:
        raise InputError("METEOR needs WordNet; run `python -m nltk.downloader wordnet`") from None
    pairs = zip(given, answers, strict=True)
    return np.array([single_meteor_score(words(known), words(said)) for said, known in pairs])


def bert_recall(given: Sequence[str], answers: Sequence[str], scorer: str | Path, layer: int) -> np.ndarray:
    """The mean, over the reference's tokens, of the best cosine with a token of the answer given."""
    with loading(scorer) as transformers:
        import torch
        from torchmetrics.functional.text import bert_score

        tokenizer = transformers.AutoTokenizer.from_pretrained(scorer, trust_remote_code=False)
        model, report = transformers.AutoModel.from_pretrained(
            scorer, trust_remote_code=False, use_safetensors=True, output_loading_info=True
        )
    require_weights(scorer, (key for key in report["missing_keys"] if "pooler." not in key))
    if whole_number(layer, "layer") > model.config.num_hidden_layers:
        raise InputError(f"{str(scorer)!r} has {model.config.num_hidden_layers} layers, not {layer}")
    model.float().eval().to(choose_device())
    unused: Any = torch.nn.Identity()
    unused.config = model.config

    def recall(states: torch.Tensor, mask: torch.Tensor) -> float:
        # TorchMetrics sorts both sides of a batch by length and mispairs them, so it gets one pair at a time,
        # and looks up the states that were computed in a batch.
        said, known = [
            {"input_ids": torch.full_like(mask[:1], row), "attention_mask": mask[[row]]} for row in (0, 1)
        ]

        def look_up(model: Any, side: dict[str, torch.Tensor]) -> torch.Tensor:
            return states[side["input_ids"][:, 0], : side["input_ids"].shape[1]]

        scores: Any = bert_score(said, known, model=unused, user_forward_fn=look_up)
        return float(scores["recall"])

    found = []
    for start in progress(range(0, len(given), BATCH), "BERTScore"):
        pairs = zip(given[start : start + BATCH], answers[start : start + BATCH], strict=True)
        tokens = tokenizer(
            [text for pair in pairs for text in pair], padding=True, truncation=True, return_tensors="pt"
        )
        with torch.no_grad():
            states = model(**tokens.to(model.device), output_hidden_states=True).hidden_states[layer].cpu()
        found += list(map(recall, states.split(2), tokens["attention_mask"].cpu().split(2), strict=True))
    return np.array(found)
